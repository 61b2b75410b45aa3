"""Show on standard error how far a long command is. A program that uses the library sees none."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_QUIET_SECONDS, _SECONDS_BETWEEN_LINES = 3, 20
_OF_A_TOTAL = "{desc}: {percentage:3.0f}% of {total:,} texts, {elapsed} so far, {remaining} left"
_OPEN_ENDED = "{desc}: {n:,.0f} texts, {elapsed} so far"

_is_shown = ContextVar("is_shown", default=False)
_bar: "ContextVar[tqdm | None]" = ContextVar("bar", default=None)


@contextmanager
def shown() -> Iterator[None]:
    token = _is_shown.set(True)
    try:
        yield
    finally:
        _is_shown.reset(token)


def say(doing: str) -> None:
    """Announce work whose progress cannot be counted."""
    if _is_shown.get():
        print(f"{doing}...", file=sys.stderr, flush=True)


class _Lines(tqdm):  # type: ignore[misc]
    """A log gets whole lines, where a terminal gets one line that is written over."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)


@contextmanager
def stage(doing: str, texts: int | None = None) -> Iterator[None]:
    """Count the texts that models read within the block."""
    is_terminal = sys.stderr.isatty()
    with (tqdm if is_terminal else _Lines)(
        desc=doing,
        total=texts,
        disable=not _is_shown.get(),
        delay=_QUIET_SECONDS,
        mininterval=0.5 if is_terminal else _SECONDS_BETWEEN_LINES,
        miniters=0,
        leave=False,
        bar_format=_OF_A_TOTAL if texts else _OPEN_ENDED,
    ) as bar:
        token = _bar.set(bar)
        try:
            yield
        finally:
            _bar.reset(token)


def advance(texts: float) -> None:
    if (bar := _bar.get()) is not None:
        bar.update(min(texts, bar.total - bar.n) if bar.total else texts)
