"""The options that say how a table is read."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields

from xhate_ray.cli.parsing import values_in
from xhate_ray.data.tables.reading import Reading


def add_reading_options(parser: ArgumentParser, labelled: bool) -> None:
    add = parser.add_argument_group("how the file is read, where that is not clear").add_argument
    add("--text-column", metavar="X", help="a name, or a number from 1 [text]")
    if labelled:
        add("--label-column", metavar="X", help="a name, or a number from 1 [label]")
        add("--positive", metavar="A,B", action="append", help="the abusive labels [1]")
        add("--negative", metavar="A,B", action="append", help="the other labels [all the rest]")
    add("--separator", metavar="X", help="a character, or tab, comma, semicolon, pipe")
    about = "csv: quotes enclose texts; none: they belong to them"
    add("--quoting", type=str.lower, choices=["auto", "csv", "none"], help=about)
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--encoding", metavar="X", help="[utf-8]")
    add("--sheet", metavar="X", help="of a workbook")
    parser.set_defaults(labelled=labelled)


def reading_in(arguments: Namespace) -> Reading:
    typed = {field.name: getattr(arguments, field.name, None) for field in fields(Reading)}
    for name in ("positive", "negative"):
        typed[name] = tuple(values_in(typed[name] or ()))
    return Reading(**{name: value for name, value in typed.items() if value is not None})
