"""The paper's fine-tuning, changed to lose less in other languages."""

from typing import ClassVar

from xhate_ray.reading.reader import Reader
from xhate_ray.recipes.paper.recipe import Paper
from xhate_ray.steps.setting_types import HALF


class Robust(Paper):
    kind = "robust"
    reader = Reader("windows", cleans=True)
    # These were chosen without XHate-999's test sets: see docs/recipes.md.
    defaults: ClassVar = {"freeze_layers": HALF, "ensemble": True, "threshold": "dev"}
