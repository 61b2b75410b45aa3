"""A labelled file for a command that runs exports, without the texts that they have learnt."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from xhate_ray.cli.predicting import note, stated_language
from xhate_ray.cli.reading_options import reading_in
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.learnt import Learnt, ScoredSet, read_learnt
from xhate_ray.data.tables import read_table
from xhate_ray.errors import XhateError
from xhate_ray.predicting.exports import Export

LANGUAGE = "language"


def labelled_posts(arguments: Namespace, export: Export) -> LabelledTexts:
    """Read the file. Its group `LANGUAGE` has each text's stated language, or an empty string."""
    column = arguments.language_column
    try:
        found = read_table(arguments.file, reading_in(arguments), [column] if column else [])
    except XhateError as error:
        raise XhateError(str(error).replace("group_by:", "--language-column:")) from None
    note(found.table.columns.guess_note())
    cells = found.data.groups.get(column, [""] * len(found.data.texts))
    stated = tuple(stated_language(cell, arguments, export, arguments.file) for cell in cells)
    return replace(found.data, groups={LANGUAGE: stated})


def learnt_by(models: Iterable[Path]) -> Learnt:
    """Return the labelled sets that any of these has learnt."""
    each = (read_learnt(model) or Learnt() for model in models)
    return Learnt(sets=tuple(one for learnt in each for one in learnt.sets if not one.is_corpus))


def is_new(learnt: Learnt, texts: Iterable[str]) -> np.ndarray:
    scored = ScoredSet("", [*texts])
    seen = learnt.seen(scored)
    return np.ones(len(scored.texts), dtype=bool) if seen is None else ~seen


def not_learnt(data: LabelledTexts, *models: Path) -> LabelledTexts:
    """Leave out the texts that a model has learnt, on which it would seem better than it is."""
    new, subject = is_new(learnt_by(models), data.texts), "A model" if models[1:] else "The model"
    if not new.any():
        raise XhateError(f"{subject.lower()} has learnt all these texts. Label new ones.")
    if not new.all():
        note(f"{subject} has learnt {np.sum(~new):,} of these texts, so they are left out.")
    return data.rows(np.flatnonzero(new).tolist())
