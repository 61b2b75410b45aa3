"""Join unlike sets so that a text's source says nothing of its label.

One set may be 80% abusive and another 15%. Simply concatenated, they would teach a model that the
first one's language or topic means abuse.
"""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

from xhate_ray.data import samples
from xhate_ray.data.benchmark import SOURCE_COLUMN, LabelledTexts
from xhate_ray.data.repeats import Spelling


def balanced_join(
    sources: Mapping[str, tuple[LabelledTexts, LabelledTexts]],
    most: Callable[[str], int],
    most_for_dev: int,
    spelling: Spelling,
) -> tuple[LabelledTexts, LabelledTexts]:
    """Join each source's training and dev texts. Every text is marked with its source.

    A source of one class gives only that half.
    """
    held = {spelling(text) for _, dev in sources.values() for text in dev.texts}
    trains, devs = [], []
    for name, (train, dev) in sources.items():
        free = train.where(lambda text: spelling(text) not in held)
        trains.append(_marked(half_abusive(free, most(name)), name))
        if train.has_both_classes:  # One class has no F1.
            devs.append(_marked(samples.for_dev(dev, most_for_dev), name))
    return LabelledTexts.joined(trains), LabelledTexts.joined(devs)


def _marked(data: LabelledTexts, source: str) -> LabelledTexts:
    return replace(data, groups={SOURCE_COLUMN: (source,) * len(data.texts)})


def half_abusive(data: LabelledTexts, most: int) -> LabelledTexts:
    """Return up to `most` texts, as many of each class. The rarer class's are repeated to match."""
    shuffled = samples.rare_kinds_first(data)
    classes = [[row for row in shuffled if data.labels[row] == label] for label in (0, 1)]
    size = min(most // 2, max(map(len, classes)))
    taken = (itertools.islice(itertools.cycle(rows), size) for rows in classes)
    return data.rows([*itertools.chain(*taken)])
