"""A report's table, independent of the format that it is shown in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from xhate_ray.steps import digest, slug

NOT_YET = "n/a"


@dataclass(frozen=True)
class Entry:
    main: str
    aside: str = ""
    lead: float | None = None
    """The score is this many points above the trivial answer. A heat map is coloured by it."""
    is_outlined: bool = False

    def __str__(self) -> str:
        return f"{self.main} {self.aside}".strip()


@dataclass(frozen=True)
class ReportTable:
    name: str
    title: str
    headings: tuple[str, ...]
    """These are the headings of the columns that label a row."""
    columns: tuple[str, ...]
    rows: dict[tuple[str, ...], dict[str, Entry]]
    notes: tuple[str, ...] = ()
    is_main: bool = True
    """Whether it is drawn as a figure, and printed when tables are asked for."""
    is_matrix: bool = False
    """Whether it keeps its grid however wide it is, in narrow columns."""
    is_folded: bool = False
    """Whether the page shows its title alone until it is opened, as another table says the same."""

    @staticmethod
    def of(
        name: str,
        title: str,
        headings: tuple[str, ...],
        entries: Iterable[tuple[tuple[str, ...], str, Entry]],
        notes: Iterable[str] = (),
        is_main: bool = True,
    ) -> "ReportTable":
        """Build a table from (row, column, entry). Rows and columns keep their first order."""
        rows: dict[tuple[str, ...], dict[str, Entry]] = {}
        columns: dict[str, None] = {}
        for row, column, entry in entries:
            rows.setdefault(row, {})[column] = entry
            columns[column] = None
        return ReportTable(name, title, headings, tuple(columns), rows, tuple(notes), is_main)

    @property
    def is_heat_map(self) -> bool:
        return any(entry.lead is not None for row in self.rows.values() for entry in row.values())

    def widths(self, gap: int) -> list[int]:
        """Return each column's width in characters, with the gap that follows it."""
        lines = [[*self.headings, *self.columns], *self.lines()]
        return [gap + max(map(len, cells)) for cells in zip(*lines, strict=True)]

    def side_by_side(self, width: int, gap: int) -> Iterator["ReportTable"]:
        """Split it between columns into parts that fit a width. Each part repeats the labels."""
        widths = self.widths(gap)
        for_labels = sum(widths[: len(self.headings)])
        taken: list[str] = []
        used = 0
        for column, needed in zip(self.columns, widths[len(self.headings) :], strict=True):
            if taken and used + needed > max(width - for_labels, for_labels):
                yield replace(self, columns=tuple(taken))
                taken, used = [], 0
            taken.append(column)
            used += needed
        yield replace(self, columns=tuple(taken))

    def lines(self) -> list[list[str]]:
        """Return the body's rows as text. A label that only repeats the row above is left out."""
        lines = []
        above: tuple[str, ...] = ()
        for labels, entries in self.rows.items():
            shown = [
                "" if labels[: i + 1] == above[: i + 1] else labels[i] for i in range(len(labels))
            ]
            lines.append(shown + [str(entries.get(column, "")) for column in self.columns])
            above = labels
        return lines


def in_file_name(model: str) -> str:
    """Return a model's slug. One that was cut short gets a hash, so that it stays unique."""
    return slug(model) if slug(model) != slug(f"{model}x") else f"{slug(model)}-{digest(model)[:6]}"
