"""Test texts that a model has met before."""

from collections.abc import Callable, Iterable, Iterator

from xhate_ray.data.benchmark import LabelledTexts, TestSet, TrainSet


def overlaps(
    pairs: Iterable[tuple[TrainSet, Iterable[TestSet]]], read: Callable[[str], LabelledTexts]
) -> Iterator[str]:
    """A sentence for each test set that holds texts of a set that its models learn from."""
    tests_of: dict[str, dict[TestSet, None]] = {}
    for train, tests in pairs:
        for part in train.train_parts + train.dev_parts:
            tests_of.setdefault(part, {}).update(dict.fromkeys(tests))
    for part, met in tests_of.items():
        seen = set(read(part).texts)
        for test in met:
            if shared := sum(text in seen for text in read(test.name).texts):
                yield f"{shared:,} of the texts of {test.name} also stand in {part}, and are kept."
