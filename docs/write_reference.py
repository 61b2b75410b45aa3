"""Write docs/reference.md from the code's own help, docstrings and constants."""

import argparse
import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from xhate_ray import cli
from xhate_ray.data import corpus_files, cue_lists
from xhate_ray.data.benchmarks.public.declarations import public_sets
from xhate_ray.data.tables import groups, kinds, labels, reading
from xhate_ray.planning import planner
from xhate_ray.predicting import policy_file
from xhate_ray.predicting.answers import Answer
from xhate_ray.pretrained import QUICK_MODEL
from xhate_ray.pretrained.taught import taught_languages
from xhate_ray.reading import word_lists
from xhate_ray.recipes.known import RECIPES
from xhate_ray.report.languages import language_name
from xhate_ray.report.tables.entries import LEGEND
from xhate_ray.serving import app, batcher, connections, gate, multipart, perspective
from xhate_ray.spec import experiment

PAGE = Path(__file__).with_name("reference.md")
_LIMITS = {
    "a labelled file, a piped table or a Parquet row group": (reading.MAX_FILE_BYTES, "bytes"),
    "a labelled file in .bz2 or .xz": (reading.MAX_BZIP2_OR_XZ_BYTES, "bytes"),
    "a labelled file's records": (reading.MAX_ROWS, ""),
    "a labelled file's lines": (reading.MAX_LINES, ""),
    "empty lines in a row": (reading.MAX_EMPTY_LINES, ""),
    "a text": (reading.MAX_TEXT_BYTES, "bytes"),
    "a row or a JSON record": (reading.MAX_ROW_BYTES, "bytes"),
    "a table's columns": (reading.MAX_COLUMNS, ""),
    "nesting in JSON": (reading.MAX_JSON_DEPTH, "levels"),
    "a workbook": (reading.MAX_WORKBOOK_BYTES, "bytes"),
    "the memory to read a workbook": (reading.MAX_WORKBOOK_MEMORY, "bytes"),
    "a file's different labels": (labels.MOST_LABELS, ""),
    "a file's kinds of abuse": (kinds.MOST_KINDS, ""),
    "the values of a `group_by` column": (groups.MOST_GROUPS, ""),
    "an experiment file": (experiment.MOST_MEGABYTES, "MB"),
    "a grid": (planner.MAX_FINETUNES, "fine-tunes"),
    "a cue list": (cue_lists.MAX_CHARACTERS, "characters"),
    "a line of a corpus": (corpus_files.MAX_LINE_CHARACTERS, "characters"),
    "`policy.toml`": (policy_file.MOST_MEGABYTES, "MB"),
    "an entry of `allow` or `deny`": (word_lists.MOST_WORDS, "words"),
    "a request to the server": (gate.MOST_BYTES, "bytes"),
    "a request's texts": (app.MOST_TEXTS, ""),
    "a request's texts together": (app.MOST_CHARACTERS, "characters"),
    "a comment on the Perspective route": (perspective.MOST_TEXT_BYTES, "bytes"),
    "a batch of such comments": (gate.MOST_BATCH_BYTES, "bytes"),
    "a batch's parts": (multipart.MOST_PARTS, ""),
    "the time to send a request's headers": (connections.SECONDS_FOR_HEADERS, "seconds"),
    "the time to send its body": (gate.SECONDS_TO_SEND, "seconds"),
    "the time between a connection's requests": (connections.SECONDS_IDLE, "seconds"),
    "requests that wait": (batcher.MOST_REQUESTS, ""),
    "connections that are idle or still sending": (connections.MOST_CONNECTIONS, ""),
}


def reference() -> str:
    taught = sorted(map(language_name, taught_languages(QUICK_MODEL)))
    sets = (
        (f"`{name}`", " ".join(one.languages), one.about, one.licence, one.citation)
        for name, one in public_sets().items()
    )
    limits = ((what, f"{most:,} {unit}".strip()) for what, (most, unit) in _LIMITS.items())
    blocks = [
        "# Reference",
        "`python docs/write_reference.py` makes this page from the code. Defaults stand in square "
        "brackets. Each setting of `xhate run` is also a key of an experiment file, with `_` for "
        "`-`, and a recipe may have defaults of its own.",
        *_commands(),
        "## Presets",
        _table(("name", "it runs"), _presets()),
        "## Recipes' own defaults",
        _table(("recipe", "defaults"), _recipe_defaults()),
        "## An answer",
        _table(("field", "type", "meaning"), _answer_fields()),
        "## Marks in tables",
        _table(("mark", "meaning"), ((f"`{mark}`", said) for mark, said in LEGEND.items())),
        "## Public sets",
        _table(("name", "languages", "texts", "licence", "cite"), sets),
        "## Taught languages",
        f"By its model card, the default encoder was taught {', '.join(taught)}.",
        "## Limits",
        "Anything larger is refused. A file's size is that after unpacking.",
        _table(("what", "at most"), limits),
    ]
    return "\n\n".join(blocks) + "\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _parsers(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield command
                yield from _parsers(command)


def _commands() -> Iterator[str]:
    """Yield each command's options. A group that several commands share is listed once."""
    listed_under: dict[str, str] = {}
    for parser in _parsers(cli.parser_for([])):
        name = " ".join(word for word in parser.prog.split() if word.isalpha())
        about = parser.description or ""
        yield from (f"## {name}", f"{about[:1].upper()}{about[1:].rstrip('.')}.")
        own, shared = [], []
        for group in parser._action_groups:
            rows = [_option(x, parser) for x in group._group_actions if _is_an_option(x)]
            if group in (parser._positionals, parser._optionals):
                own += rows
            elif rows:
                shared.append((group.title or "", _table(("option", "meaning"), rows)))
        if own:
            yield _table(("argument", "meaning"), own)
        elsewhere = {listed_under[table] for _, table in shared if table in listed_under}
        for other in sorted(elsewhere):
            yield f"It also takes the grouped options of [{other}](#{other.replace(' ', '-')})."
        for title, table in shared:
            if table not in listed_under:
                listed_under[table] = name
                yield from (f"### {title[:1].upper()}{title[1:]}", table)


def _is_an_option(action: argparse.Action) -> bool:
    return not isinstance(action, argparse._HelpAction | argparse._SubParsersAction)


def _option(action: argparse.Action, parser: argparse.ArgumentParser) -> tuple[str, str]:
    about = (action.help or "") % (vars(action) | {"prog": parser.prog})
    if action.choices:
        about = f"One of {', '.join(map(str, action.choices))}. {about}"
    return ", ".join(f"`{name}`" for name in action.option_strings or [action.dest]), about


def _presets() -> Iterator[tuple[str, str]]:
    for path in sorted(Path(experiment.__file__).with_name("presets").glob("*.toml")):
        yield f"`{path.stem}`", path.read_text(encoding="utf-8").splitlines()[0].lstrip("# ")


def _recipe_defaults() -> Iterator[tuple[str, str]]:
    for name, recipe in sorted(RECIPES.items()):
        if recipe.defaults:
            values = {k: v[0] if isinstance(v, tuple) else v for k, v in recipe.defaults.items()}
            yield f"`{name}`", ", ".join(f"`{key}` {value}" for key, value in values.items())


def _answer_fields() -> Iterator[tuple[str, str, str]]:
    """Yield each field with the next docstring, which may speak of several."""
    (definition,) = ast.parse(inspect.getsource(Answer)).body
    assert isinstance(definition, ast.ClassDef)
    names, annotation = [], ""
    for node in definition.body:
        if isinstance(node, ast.AnnAssign):
            names.append(f"`{ast.unparse(node.target)}`")
            annotation = f"`{ast.unparse(node.annotation)}`"
        elif isinstance(node, ast.Expr) and names:
            yield ", ".join(names), annotation, ast.literal_eval(node.value)
            names = []


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
