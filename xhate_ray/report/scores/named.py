"""Everything in a folder's tables that a user can name, and how typed words find one."""

import re
from dataclasses import dataclass, field

from xhate_ray.data.benchmark import TestSet
from xhate_ray.errors import XhateError
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.matrix import OTHER_LANGUAGES, matrices, row_name
from xhate_ray.report.scores.results import Results
from xhate_ray.words import plural


@dataclass(frozen=True)
class NamedSystem:
    """A system, the same after some labels, or a matrix's row with a model for each language."""

    name: str
    row: str = ""
    """A matrix shows its training set by this name, which may be typed too."""
    cells: dict[TestSet, ResultCell] = field(default_factory=dict, compare=False)


def find_system(results: Results, typed: str) -> NamedSystem:
    systems = _named_systems(results)
    names = {one: f"{one.name} {one.row}".lower() for one in systems}
    found = systems
    for word in _words(typed):  # A whole word of some name is not taken for a part of another.
        fitting = [one for one in systems if word in _words(names[one])]
        fitting = fitting or [one for one in systems if word in names[one]]
        found = [one for one in found if one in fitting]
    # "xlm-r gao" means the plain one, rather than each that adds a head or a recipe to it.
    plainest = [one for one in found if all(_words(one.name) <= _words(x.name) for x in found)]
    if len(plainest) != 1:
        listed = "".join(f"\n  {one.name}" for one in found or systems)
        raise XhateError(f'"{typed}" fits {"several systems" if found else "none of"}:{listed}')
    return plainest[0]


def _named_systems(results: Results) -> list[NamedSystem]:
    by_name: dict[str, NamedSystem] = {}

    def add(name: str, cell: ResultCell, row: str = "") -> None:
        by_name.setdefault(name, NamedSystem(name, row)).cells[cell.test] = cell

    for cell in results.cells:
        name = results.full_name(cell.system)
        if cell.shots:
            source = f" of {cell.source_of_labels}" if cell.source_of_labels else ""
            name += f", after {plural(cell.shots, 'label')}{source}"
        add(name, cell, row_name(cell.system.train) if cell.steps else "")
    for matrix in matrices(results):
        for cell in filter(None, map(matrix.other_languages, matrix.targets)):
            add(f"{matrix.system}, trained on {OTHER_LANGUAGES}", cell)
    return list(by_name.values())


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\s,()]+", re.sub(r"(?<=\d),(?=\d{3})", "", name.lower())))
