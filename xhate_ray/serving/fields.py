"""Google's standard parameter `fields`, as in `languages,attributeScores/*(summaryScore)`."""

import re
from typing import Any

from xhate_ray.serving.errors import Refusal

_MOST_CHARACTERS = 1000
_TOKEN = re.compile(r"[(),]|[^(),\s]+")
_PATH = re.compile(r"(\w+|\*)([/.](\w+|\*))*")

Path = tuple[str, ...]


class Selection:
    """The parts of an answer that a client asks for. An empty selection means all of it."""

    def __init__(self, fields: str) -> None:
        self._paths: list[Path] = _paths(fields) if fields.strip() else [()]

    def of(self, answer: dict[str, Any]) -> dict[str, Any]:
        selected: dict[str, Any] = _selected(answer, self._paths)
        return selected


def _paths(fields: str) -> list[Path]:
    malformed = Refusal(400, "The parameter fields is malformed.")
    if len(fields) > _MOST_CHARACTERS:
        raise malformed
    paths: list[Path] = []
    enclosing: list[Path] = [()]
    last = ","
    for token in _TOKEN.findall(fields):
        awaits_path = last in (",", "(")
        if awaits_path and _PATH.fullmatch(token):
            paths.append((*enclosing[-1], *re.split("[/.]", token)))
        elif token == "(" and not awaits_path and last != ")":
            enclosing.append(paths.pop())
        elif token == ")" and not awaits_path and len(enclosing) > 1:
            enclosing.pop()
        elif token != "," or awaits_path:
            raise malformed
        last = token
    if last == "," or len(enclosing) > 1:
        raise malformed
    return paths


def _selected(value: Any, paths: list[Path]) -> Any:
    if () in paths or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        return [_selected(one, paths) for one in value]
    selected = {}
    for name, inner in value.items():
        if below := [path[1:] for path in paths if path[0] in (name, "*")]:
            selected[name] = _selected(inner, below)
    return selected
