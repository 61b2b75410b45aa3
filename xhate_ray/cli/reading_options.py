"""The options that say how a table is read."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields
from typing import Any

from xhate_ray.data.tables.reading import Reading


def add_reading_options(parser: ArgumentParser, labelled: bool) -> None:
    add = parser.add_argument_group("how the file is read, where that is not clear").add_argument
    add(
        "--text-column",
        metavar="X",
        help="a name, a path such as fields.text, or a number from 1 [text]",
    )
    if labelled:
        about = "a name, or a number from 1; with several, a text is abusive if any says so [label]"
        add("--label-column", metavar="X,Y", action="append", help=about)
        add("--positive", metavar="A,B", action="append", help="the abusive labels [1]")
        add("--negative", metavar="A,B", action="append", help="the other labels [all the rest]")
        about = "labels whose rows are left out, as in --ignore=-1; --ignore= is no label at all"
        add("--ignore", metavar="A,B", action="append", help=about)
        about = "for shares, counts or scores: a text is abusive from this value on"
        add("--label-threshold", metavar="X", type=float, help=about)
        about = "each label column, or each label in a list, is a vote, and most votes win"
        add("--majority", action="store_true", help=about)
        about = "abusive labels that are kinds of abuse, as in threat,insult=OFFN"
        add("--kind-labels", metavar="A,B", action="append", help=about)
        about = "columns of 1, 0 or nothing for kinds of abuse, as in threat,profanity=obscene"
        add("--kind-columns", metavar="X,Y", action="append", help=about)
    add("--separator", metavar="X", help="a character, or tab, comma, semicolon, pipe")
    about = "csv: quotes enclose texts; none: they belong to them"
    add("--quoting", type=str.lower, choices=["auto", "csv", "none"], help=about)
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--encoding", metavar="X", help="[utf-8]")
    add(
        "--sheet",
        metavar="X",
        help="of a workbook, or the key of a JSON object that holds the records",
    )
    parser.set_defaults(labelled=labelled)


def reading_in(arguments: Namespace) -> Reading:
    typed: dict[str, Any] = {}
    for field in fields(Reading):
        value = getattr(arguments, field.name, None)
        if isinstance(value, list):
            typed[field.name] = tuple(map(as_typed, value))
        elif value is not None:
            typed[field.name] = as_typed(value) if isinstance(value, str) else value
    return Reading(**typed, commas_separate=arguments.labelled)


def stated_reading_options(arguments: Namespace) -> list[str]:
    """Return the reading options that were typed, for a command that may have no use for them."""
    names = (field.name for field in fields(Reading) if field.name != "labelled")
    reading, usual = reading_in(arguments), Reading(commas_separate=arguments.labelled)
    changed = (name for name in names if getattr(reading, name) != getattr(usual, name))
    return [f"--{name.replace('_', '-')}" for name in changed]


def as_typed(word: str) -> str:
    """Decode an argument as UTF-8. In an ASCII locale, Python leaves other bytes undecoded."""
    return word.encode(errors="surrogateescape").decode(errors="replace")
