"""Which files of `report/` a report wrote. Whatever else lies there is the user's."""

import hashlib
import html
import re
from collections.abc import Mapping
from pathlib import Path

from xhate_ray.errors import XhateError
from xhate_ray.files import KEPT, keep_aside, replacing
from xhate_ray.files.json_files import read_json, write_json
from xhate_ray.report.page import is_errors_page
from xhate_ray.report.page.provenance import without_paths

PAGE, SUMMARY, MATRIX, KINDS = "report.html", "summary.txt", "matrix.csv", "kinds.csv"
ERRORS = "errors.html"
"""This is the only file of a report that holds texts."""
_LISTING = ".written.json"

Files = Mapping[str, bytes]
"""The contents of a report's files, by their paths within the report's folder."""
_Digests = dict[str, list[str]]


def save(target: Path, files: Files) -> list[Path]:
    """Replace the earlier report. Return where files that a person had changed are kept."""
    earlier, kept = _listed(target), []
    new = {name: [_digest(content)] for name, content in files.items()}
    # Without a listing no change can be detected, so files with a report's names are overwritten.
    if earlier:
        both = {name: earlier.get(name, []) + new.get(name, []) for name in earlier | new}
        for name in files:
            if (target / name).exists() and _unchanged(target / name, both[name]) is None:
                kept.append(keep_aside(target / name))
        # If the writing is interrupted, both versions are recognised as ours.
        write_json(target / _LISTING, both)
    for name, content in files.items():
        _write(target / name, content)
    for name in earlier.keys() - files.keys():
        if _unchanged(target / name, earlier[name]) is not None:
            (target / name).unlink()
    write_json(target / _LISTING, new)
    return kept


def shareable(target: Path) -> Files | None:
    """Return the report's files that hold no texts, or None if any has changed since."""
    files = {}
    for name, digests in _listed(target).items():
        if name == ERRORS:
            continue
        if (content := _unchanged(target / name, digests)) is None:
            return None
        files[name] = made_shareable(content) if name == PAGE else content
    return files or None


def withdraw_texts(target: Path) -> None:
    """Remove the error browser, with its kept and partly written copies, wherever it stands."""
    for path in _copies(target, ERRORS):
        # A file of the user's may have had this name first.
        if path.name.startswith(".") or is_errors_page(path.read_bytes()):
            path.unlink(missing_ok=True)
    clean_earlier_pages(target)


def clean_earlier_pages(target: Path) -> None:
    """Remove texts and absolute paths from an earlier release's page, and from its copies."""
    listed = _listed(target)
    for path in _copies(target, PAGE):
        page = path.read_bytes()
        if (clean := made_shareable(page)) == page:
            continue
        if _digest(page) in listed.get(path.name, []):
            listed[path.name].append(_digest(clean))
            write_json(target / _LISTING, listed)
        _write(path, clean)


def _copies(target: Path, name: str) -> list[Path]:
    """Return a page, its partly written copies, and those that were kept aside."""
    patterns = name, f".*.{name}", f"{Path(name).stem}.{KEPT}*.html"
    return [path for pattern in patterns for path in target.glob(pattern) if path.is_file()]


def _listed(target: Path) -> _Digests:
    try:
        listed = read_json(target / _LISTING, _Digests)
    except (FileNotFoundError, XhateError):
        return {}
    inside = target.resolve()
    return {n: d for n, d in listed.items() if (target / n).resolve().is_relative_to(inside)}


def _unchanged(path: Path, digests: list[str]) -> bytes | None:
    if not path.is_file():
        return None
    content = path.read_bytes()
    return content if _digest(content) in digests else None


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


# An earlier release's page held the error browser, and absolute paths.
# Every "<" of a name or a text is escaped, so none can open or close these. A cut page just ends.
_BROWSER = re.compile(rb'<details id="browser".*?(?=<h2 id="made">|\Z)', re.DOTALL)
_FACT = re.compile(rb"(?<=</dt><dd>)[^<]*")


def made_shareable(page: bytes) -> bytes:
    """Return a report's page without texts and absolute paths. One of this release is unchanged."""
    return _FACT.sub(_without_paths, _BROWSER.sub(b"", page))


def _without_paths(found: re.Match[bytes]) -> bytes:
    fact = html.unescape(found[0].decode(errors="replace"))
    clean: str = without_paths(fact)
    return found[0] if clean == fact else html.escape(clean).encode()
