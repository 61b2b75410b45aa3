"""What is read beside a post's sentences, where a sentence alone could mislead."""

import re
from collections.abc import Iterator, Sequence

from xhate_ray.reading.display import without_placeholders

_ELLIPSIS = re.compile(r"\.{2,}")
_FINISHED = re.compile(r"(?:[!?؟।۔。]|(?<!\.)\.(?!\.))[\W\d]{0,20}$")


def contexts(sentences: Sequence[str], tokens: Sequence[int], most_tokens: int) -> Iterator[str]:
    """Yield the further readings of sentences that have so many `tokens` each."""
    run: list[str] = []
    for index, sentence in enumerate(sentences):
        # Even a placeholder takes a large share of a short sentence's mean.
        bare = without_placeholders(sentence)
        if bare != sentence and bare and tokens[index] <= most_tokens:
            yield bare
        run.append(sentence)
        is_last = index == len(sentences) - 1
        if not (is_last or _FINISHED.search(sentence)):
            continue
        if len(run) > 1:  # Only line breaks and ellipses part these.
            yield " ".join(_ELLIPSIS.sub(" ", " ".join(run)).split())
        run = []
        if not is_last and tokens[index] + tokens[index + 1] <= most_tokens:
            yield f"{sentence} {sentences[index + 1]}"
