"""Keep a file that a person may have worked on, before a command writes one of its name."""

import itertools
import os
from pathlib import Path

KEPT = "kept"


def keep_aside(path: Path) -> Path:
    """Rename `tables.tex` to the first free one of `tables.kept1.tex`, `tables.kept2.tex`, ..."""
    names = (path.with_name(f"{path.stem}.{KEPT}{n}{path.suffix}") for n in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
