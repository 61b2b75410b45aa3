"""`xhate data sets`: list the catalogue of openly licensed sets."""

import json
from argparse import Namespace
from typing import Any

from xhate_ray.data.benchmarks.public.declarations import PublicSet, pinned_files, public_sets
from xhate_ray.report.tables.formats import terminal
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.schedule.display import Display


def add_command(commands: Any) -> None:
    about = "list the public sets that --train and --test can name"
    sets = commands.add_parser("sets", help=about, description=about)
    about = "print a JSON list, with citations, and an entry for each of a set's languages"
    sets.add_argument("--json", action="store_true", help=about)
    sets.set_defaults(command=_list)


def _list(arguments: Namespace) -> int:
    sets = public_sets().values()
    if arguments.json:
        described = [_described(one, language) for one in sets for language in one.languages]
        print(json.dumps(described, indent=2, ensure_ascii=False))
        return 0
    entries = []
    for one in sets:
        for column, text in {"licence": one.licence, "for": ", ".join(_uses(one))}.items():
            entries.append(((one.name, " ".join(one.languages), one.about), column, Entry(text)))
    display, headings = Display(), ("name", "language", "its texts, and its idea of abuse")
    display.console.print(terminal(ReportTable.of("sets", "", headings, entries)))
    display.say(
        "\nA run downloads those that it names: xhate run quick --train germeval18 --test toldbr\n"
        "public joins those with a test set, and templates. extended adds most of the others.\n"
        "--json says whom to cite."
    )
    return 0


def _described(declared: PublicSet, language: str) -> dict[str, Any]:
    names = [declared.tests[language]] if declared.tests else [*declared.files.values()]
    pinned = pinned_files()[declared.name, declared.archive or names[0]]
    return {
        "name": declared.name,
        "language": language,
        "licence": declared.licence,
        "citation": declared.citation,
        "about": declared.about,
        "uses": _uses(declared),
        "repository": f"https://github.com/{pinned.repository}",
        "commit": pinned.commit,
    }


def _uses(declared: PublicSet) -> list[str]:
    uses = ["train"] if declared.files else []
    return [*uses, "test"] if declared.test_languages else uses
