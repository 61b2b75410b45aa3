"""Which texts a fine-tune trains on, and which it is evaluated on.

Texts are shuffled by a hash of their own, so a split is the same for every head, model and seed,
in any order of rows and under any version of NumPy. A repeated text never lies on both sides.
"""

import hashlib
from collections.abc import Callable

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.steps import Finetune

DEV_SHARE = 10  # One in so many texts, of a set that has no dev set.
_SEED = b"1"


def train_and_dev(
    step: Finetune, read: Callable[..., LabelledTexts]
) -> tuple[LabelledTexts, LabelledTexts]:
    """`read` gives the named sets, joined."""
    train, dev = [part.name for part in step.train_data], [part.name for part in step.dev_data]
    if step.folds:
        return hold_out(without_repeats(read(*train, *dev)), step.folds, step.fold)
    without_dev = [name for name in train if f"{name.removesuffix('.train')}.dev" not in dev]
    kept, held = hold_out(read(*without_dev), DEV_SHARE, 1)
    whole = read(*(name for name in train if name not in without_dev))
    return LabelledTexts.joined([whole, kept]), LabelledTexts.joined([read(*dev), held])


def hold_out(data: LabelledTexts, folds: int, fold: int) -> tuple[LabelledTexts, LabelledTexts]:
    """All but one of the stratified folds, and that one. They are counted from 1."""
    distinct = without_repeats(data)
    dealt = sorted(
        zip(distinct.labels, distinct.texts, strict=True),
        key=lambda row: (row[0], hashlib.blake2b(row[1].encode(), key=_SEED).digest()),
    )
    held = {text for _, text in dealt[fold - 1 :: folds]}
    return data.where(lambda text: text not in held), data.where(held.__contains__)


def without_repeats(data: LabelledTexts) -> LabelledTexts:
    """Of a repeated text, the first row stays."""
    first: dict[str, int] = {}
    for text, label in zip(data.texts, data.labels, strict=True):
        first.setdefault(text, label)
    return LabelledTexts(tuple(first), tuple(first.values()))
