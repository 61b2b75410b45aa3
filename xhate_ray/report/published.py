"""The scores that Glavaš, Karan and Vulić (2020) print in their Tables 2, 4 and 5."""

import csv
from functools import cache
from pathlib import Path

from xhate_ray.data.benchmark import TestSet
from xhate_ray.plans import PAPER, Group
from xhate_ray.steps import LINEAR
from xhate_ray.store.outside import Outside

CORPUS_SIZES = {
    "en": 200_000,
    "de": 193_000,
    "hr": 97_000,
    "ru": 65_000,
    "sq": 27_000,
    "tr": 200_000,
}
MLM_EPOCHS = 30
HASOC_NOTE = (
    "Ou and Li (2020) report 50.1 (en), 51.8 (de) and 52.0 (hi). Those come from about 15% of a "
    "private test set and are near chance, as were the best teams' 51.5, 52.4 and 53.4. They are "
    "not comparable with scores on the released test files."
)


def published_score(group: Group | Outside, test: TestSet, metric: str) -> float | None:
    if isinstance(group, Outside) or group.head != LINEAR or group.finetunes[0].folds:
        return None
    if group.recipe != PAPER or group.mlm_language not in ("", test.language):
        return None
    cell = group.model, group.mlm, group.train.name, test.domain, test.language, metric
    return _scores().get(cell)


@cache
def _scores() -> dict[tuple[str, ...], float]:
    columns = "model", "mlm", "train", "test", "language", "metric"
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return {tuple(row[column] for column in columns): float(row["score"]) for row in rows}
