"""Tables for a paper: each a float with a label, that fits a page of two columns."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from xhate_ray.report.tables.table import ReportTable

_ESCAPED = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "''",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "¶": r"\P{}",
        "°": r"$^\circ$",
        "▲": r"$\uparrow$",
        "▼": r"$\downarrow$",
        "±": r"$\pm$",
        "[": "{[}",  # After a row's end, it would open an optional argument.
        "*": "{*}",
    }
    | {character: f"\\{character}" for character in "&%$#_{}"}
)
_PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}."
# A float cannot break across pages. These limits fit the narrowest common templates, in small type.
_MOST_ROWS, _CHARACTERS_IN_A_COLUMN, _CHARACTERS_ON_A_PAGE = 36, 48, 135
_GAP = 3  # Between two columns, in characters.


def files(tables: Iterable[ReportTable]) -> dict[str, str]:
    """Return a file for each table or part of a large table, and `tables.tex` with all of them."""
    floats = {part.name: _float(part) for table in tables for part in _parts(table)}
    each = {f"tables/{name}.tex": f"{_PREAMBLE}\n{text}" for name, text in floats.items()}
    # LaTeX holds only so many floats at a time.
    return each | {
        "tables.tex": "\n".join([_PREAMBLE, *(t + "\\clearpage\n" for t in floats.values())])
    }


def _parts(table: ReportTable) -> list[ReportTable]:
    parts = []
    for narrow in table.side_by_side(_CHARACTERS_ON_A_PAGE, _GAP):
        columns = narrow.columns
        rows = ((labels, row) for labels, row in table.rows.items() if row.keys() & set(columns))
        while some := dict(islice(rows, _MOST_ROWS)):
            parts.append(replace(table, columns=columns, rows=some))
    if len(parts) == 1:
        return parts
    return [
        replace(
            part,
            name=f"{table.name}-part{number}",
            title=f"{table.title} (part {number} of {len(parts)})",
        )
        for number, part in enumerate(parts, start=1)
    ]


def _float(table: ReportTable) -> str:
    kind = "table" if sum(table.widths(_GAP)) <= _CHARACTERS_IN_A_COLUMN else "table*"
    lines = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * (len(table.headings) + len(table.columns))}}}",
        r"\toprule",
        _row([*table.headings, *table.columns]),
        r"\midrule",
        *map(_row, table.lines()),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{_escaped(' '.join([table.title + '.', *table.notes]))}}}",
        rf"\label{{tab:{table.name}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPED)
