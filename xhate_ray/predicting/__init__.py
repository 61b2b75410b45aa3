"""Load, run and calibrate an exported model. Nothing here needs more than its folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from xhate_ray.steps import Precision

if TYPE_CHECKING:
    from xhate_ray.predicting.predictor import Predictor


def load(path: str | Path, precision: Precision = "fp32", device: str | None = None) -> "Predictor":
    """Load a folder that `xhate export` wrote, ready to `predict`. It takes a GPU if it can."""
    from xhate_ray.predicting.exports import read_export
    from xhate_ray.predicting.predictor import Predictor

    return Predictor(read_export(Path(path).expanduser().absolute()), precision, device)
