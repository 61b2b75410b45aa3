"""`xhate cues` and `xhate cues translate`: make cue lists for a person to prune."""

import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from xhate_ray import pretrained
from xhate_ray.cli.parsing import positive, values_in
from xhate_ray.data import cue_lists
from xhate_ray.data.benchmark import LabelledTexts, Source
from xhate_ray.data.benchmarks import xhate
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.errors import XhateError, unknown
from xhate_ray.files import keep_aside, write_text
from xhate_ray.schedule.display import Display
from xhate_ray.words import plural


def add_commands(commands: Any) -> None:
    about = "rank candidate cue words on English training sets"
    rank = commands.add_parser("cues", help=about, description=about)
    rank.add_argument("--train", nargs="+", action="extend", help="[wul trac gao]")
    rank.add_argument("--data-dir", type=Path, help="read the sets from this folder")
    rank.add_argument("--top", type=positive, default=50, help="words for each set [50]")
    _add_output(rank, "cues/en.txt")
    rank.set_defaults(command=_rank)

    about = "translate an English cue list with a model that you name"
    translate = rank.add_subparsers(metavar="").add_parser("translate", help=about)
    translate.add_argument("list", help=f'a cue list, or "{cue_lists.PAPER}"')
    translate.add_argument("--to", required=True, type=str.lower, help="a language code, as de")
    translate.add_argument("--model", required=True, help="OWNER/NAME on the hub, or a folder")
    translate.add_argument("--prefix", help="an instruction to put before each term")
    translate.add_argument("--target-token", help="the language's token, as deu_Latn for NLLB")
    _add_output(translate, "cues/LANG.txt")
    translate.set_defaults(command=_translate)


def _add_output(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("--out", type=Path, help=f"the list to write [{default}]")
    parser.add_argument("--force", action="store_true", help="replace it, and keep the old one")


def _rank(arguments: Namespace) -> int:
    target, display = _target(arguments, "en"), Display()
    catalogue = Catalogue(arguments.data_dir)
    train_sets = {
        name: train for name, train in catalogue.train_sets.items() if train.language == "en"
    }
    names = values_in(arguments.train or xhate.DOMAINS)
    sources: dict[str, list[Source]] = {}
    for name in map(str.lower, names):
        if name not in train_sets:
            raise XhateError(unknown("English training set", name, train_sets))
        parts = [catalogue.sources[part] for part in train_sets[name].train_parts]
        absent = [why for part in parts if not part.downloads and (why := part.why_absent())]
        if absent and (arguments.train or (name == names[-1] and not sources)):
            raise XhateError("\n".join(absent))
        if absent:
            display.warn(f"{name} is left out: {absent[0]}")
        else:
            sources[name] = parts

    from xhate_ray.data.cue_ranking import rank_words

    lines = ["# Candidates. Many are only on the topic of abuse: delete those lines."]
    for name, parts in sources.items():
        data = LabelledTexts.joined([part.read(display.warn) for part in parts])
        lines += ["", f"# {name}"]
        ranked = rank_words(data, "en")[: arguments.top]
        lines += [f"{word:<20}# weight {weight:.2f}" for word, weight in ranked]
    return _write(target, lines, "Prune it in an editor, then see `xhate cues translate`.")


def _translate(arguments: Namespace) -> int:
    if not re.fullmatch(r"[a-z]{2,3}", arguments.to):
        raise XhateError(f'--to: "{arguments.to}" is no language code, such as de or tr.')
    target = _target(arguments, arguments.to)
    terms = cue_lists.cues_for("en", [f"en={arguments.list}"]).terms
    folder = pretrained.fetch(pretrained.canonical(arguments.model, Path()))

    from xhate_ray.models.translation import translate

    translations = translate(folder, terms, arguments.to, arguments.prefix, arguments.target_token)
    lines = [f"# Translated by the model {arguments.model}, uncorrected.", ""]
    for term, translation in zip(terms, translations, strict=True):
        one_term = " ".join(re.sub(r"[#;,]", " ", translation).split()).strip(".!? ")
        lines.append(f"{one_term:<24}# {term}")
    return _write(target, lines, f"Check it, then pass --cues {arguments.to}={target}.")


def _target(arguments: Namespace, language: str) -> Path:
    target: Path = arguments.out or Path("cues", f"{language}.txt")
    if target.exists() and not target.is_file():
        raise XhateError(f"--out: {target} is no file. Name one, such as cues/{language}.txt.")
    if os.path.lexists(target) and not arguments.force:
        raise XhateError(f"{target} exists, and may hold your pruning. Pass --out or --force.")
    return target


def _write(target: Path, lines: list[str], next_step: str) -> int:
    if os.path.lexists(target):
        Display().say(f"The earlier {target} is kept as {keep_aside(target)}.")
    write_text(target, "\n".join(lines) + "\n")
    terms = plural(len(cue_lists.read_terms(target)), "term")
    Display().say(f"Wrote {terms} to {target}. {next_step}")
    return 0
