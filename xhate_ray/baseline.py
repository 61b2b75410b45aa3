"""TF-IDF and logistic regression: what an encoder has to beat. Nothing about it is tuned."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xhate_ray.data.benchmark import LabelledTexts, TestSet, TrainSet
from xhate_ray.plans import Plan
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.outside import BASELINE, Outside

# It runs in the driver, so its memory must not follow the data's size.
MOST_TEXTS, _MOST_CHARACTERS, _PREDICTED_AT_ONCE = 50_000, 1000, 10_000


def add_baselines(folder: ResultsFolder, plan: Plan, say: Callable[[str], None]) -> None:
    """Predict what the folder lacks."""
    tests_of: dict[TrainSet, dict[TestSet, None]] = {}
    for group in plan.groups:
        tests_of.setdefault(group.train, {}).update(dict.fromkeys(group.tests))
    for train, tests in tests_of.items():
        system = Outside(BASELINE, train)
        if missing := [test for test in tests if not system.has(folder, test)]:
            say(f"Fitting the {BASELINE} baseline on {train.name}.")
            model = _fit(folder.texts(*train.train_parts))
            for test in missing:
                system.write(folder, test, _predict(model, folder.texts(test.name).texts))


def _fit(data: LabelledTexts) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    # Every n-th text of each class, so that a rare class is never sampled away.
    labels, every = np.array(data.labels), -(-len(data.labels) // MOST_TEXTS)
    rows = np.concatenate([np.flatnonzero(labels == label)[::every] for label in (0, 1)])
    model = make_pipeline(
        # Characters, since not every language puts spaces between its words.
        HashingVectorizer(
            analyzer="char_wb", ngram_range=(2, 5), alternate_sign=False, norm=None, dtype="float32"
        ),
        TfidfTransformer(sublinear_tf=True),
        LogisticRegression(class_weight="balanced", solver="liblinear", dual=True, random_state=0),
    )
    return model.fit([data.texts[row][:_MOST_CHARACTERS] for row in rows], labels[rows])


def _predict(model: Any, texts: Sequence[str]) -> np.ndarray:
    starts = range(0, len(texts), _PREDICTED_AT_ONCE)
    chunks = ([t[:_MOST_CHARACTERS] for t in texts[i : i + _PREDICTED_AT_ONCE]] for i in starts)
    return np.concatenate([model.predict_proba(chunk)[:, 1] for chunk in chunks], dtype=np.float32)
