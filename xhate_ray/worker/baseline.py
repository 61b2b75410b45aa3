"""Fit the baseline, and predict with it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.joining import half_abusive
from xhate_ray.files.json_files import write_json
from xhate_ray.process import heartbeat
from xhate_ray.steps.baseline import BASELINE, Baseline
from xhate_ray.store.external import SYSTEM_RECORD, ExternalSystem
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.work.context import Work
from xhate_ray.work.facts import Facts

# The baseline gets one CPU's share of a node, so its memory must not grow with the data.
MOST_TEXTS, _MOST_CHARACTERS, _PREDICTED_AT_ONCE = 50_000, 1000, 10_000


def run(step: Baseline, work: Work, folder: ResultsFolder) -> Facts:
    train = next(g.train for g in folder.sweep().plan.groups if g.train.name == step.train)
    parts = [folder.texts(part.name) for part in step.train_data]
    if train.is_balanced:
        parts = [half_abusive(part, MOST_TEXTS // len(parts)) for part in parts]
    model = _fit(LabelledTexts.joined(parts))
    work.predict_tests(partial(_probabilities, model))
    write_json(work.target / SYSTEM_RECORD, ExternalSystem(BASELINE, train))
    return {}


def _fit(data: LabelledTexts) -> Any:
    # Take every n-th text of each class, so that a rare class is never sampled away.
    labels, every = np.array(data.labels), math.ceil(len(data.labels) / MOST_TEXTS)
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


def _probabilities(model: Any, texts: Sequence[str]) -> np.ndarray:
    starts = heartbeat.each(range(0, len(texts), _PREDICTED_AT_ONCE))
    chunks = ([t[:_MOST_CHARACTERS] for t in texts[i : i + _PREDICTED_AT_ONCE]] for i in starts)
    return np.concatenate([model.predict_proba(chunk)[:, 1] for chunk in chunks], dtype=np.float32)
