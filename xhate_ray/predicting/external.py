"""Run a classifier that is ready made: one from the hub, a folder, or one of our exports."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from xhate_ray import pretrained
from xhate_ray.errors import XhateError, unknown
from xhate_ray.models.loading import load, load_tokenizer
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.manifest import is_export
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.predicting.with_torch import usable_device
from xhate_ray.scoring.metrics import THRESHOLD, Floats, flagged
from xhate_ray.training.batches import evaluation_batches, halving, tokenise

_MOST_TOKENS = 512


class Exported:
    def __init__(self, folder: Path, device: str | None) -> None:
        self._predictor = Predictor(read_export(folder), device=device)

    def probabilities(self, texts: Sequence[str], language: str) -> Floats:
        found = self._predictor.answers_in_full(
            self._predictor.read(texts, [language] * len(texts))
        )
        return np.array([x.judgement.overall.probabilities[0] if x.judgement else 0 for x in found])

    def threshold(self, language: str) -> float:
        export = self._predictor.export
        return export.policy.threshold_for(export.known_language(language))

    def flags(self, language: str, texts: Sequence[str]) -> list[bool]:
        return self._predictor.own_flags(language, texts)


class Stock:
    def __init__(
        self,
        location: str,
        positive: Sequence[str],
        allow_pickle: bool,
        device: str | None,
        option: str,
    ) -> None:
        self._device = usable_device(device, "fp32")
        self._folder = pretrained.fetch(location, allow_pickle=allow_pickle)
        model, missing = load(transformers.AutoModelForSequenceClassification, self._folder)
        if missing:
            raise XhateError(
                f"{location} is no trained classifier: it lacks {min(missing)}. "
                "To train it, name it under --models in a run."
            )
        self._positive = _classes(location, model.config, positive, option)
        with self._device.in_use():
            self._model = model.to(self._device.name).eval()
        self._tokenizer = load_tokenizer(self._folder)
        limit = pretrained.inspect(location, self._folder, allow_pickle).max_tokens or _MOST_TOKENS
        self._max_tokens = min(limit, self._tokenizer.model_max_length, _MOST_TOKENS)

    @torch.no_grad()
    def probabilities(self, texts: Sequence[str], language: str) -> Floats:
        tokens, model = tokenise(self._folder, tuple(texts), self._max_tokens), self._model
        found = np.empty(len(tokens))
        batches = list(evaluation_batches(tokens, on_gpu=model.device.type != "cpu"))
        if self._tokenizer.pad_token_id is None or model.config.pad_token_id is None:
            batches = [[text] for text in range(len(tokens))]

        def run(batch: list[int]) -> torch.Tensor:
            ids = {"input_ids": [tokens[text].tolist() for text in batch]}
            inputs = self._tokenizer.pad(ids, padding=len(batch) > 1, return_tensors="pt")
            return self._of_logits(model(**inputs.to(model.device)).logits)

        with self._device.in_use():
            for batch, probabilities in halving(run, batches):
                found[batch] = probabilities.cpu().numpy()
        return found

    def threshold(self, language: str) -> float:
        return THRESHOLD

    def flags(self, language: str, texts: Sequence[str]) -> list[bool]:
        return [*flagged(self.probabilities(texts, language))]

    def _of_logits(self, logits: torch.Tensor) -> torch.Tensor:
        """Return the probability of abuse: the sum of exclusive classes, or else the maximum."""
        config = self._model.config
        if config.num_labels == 1 or config.problem_type == "multi_label_classification":
            return logits.sigmoid()[:, self._positive].amax(dim=1)
        return logits.softmax(dim=1)[:, self._positive].sum(dim=1).clamp(max=1)


def ready_model(
    location: str,
    positive: Sequence[str],
    allow_pickle: bool,
    device: str | None,
    option: str = "--positive",
) -> Exported | Stock:
    if is_export(location):
        return Exported(Path(location), device)
    return Stock(location, positive, allow_pickle, device, option)


def _classes(location: str, config: Any, positive: Sequence[str], option: str) -> list[int]:
    names = {str(name).lower(): int(index) for index, name in config.id2label.items()}
    if not positive:
        listed = ", ".join(map(str, config.id2label.values()))
        raise XhateError(f"which of its labels mean abuse? Pass {option} with some of: {listed}.")
    valid = {str(index): index for index in names.values()} | names
    for label in positive:
        if label.strip().lower() not in valid:
            raise XhateError(f"{option}: {unknown('label', label, names)}")
    chosen = sorted({valid[label.strip().lower()] for label in positive})
    if 1 < len(names) == len(chosen) and config.problem_type != "multi_label_classification":
        raise XhateError(f"{option} names every label of {location}, so all would be abusive.")
    return chosen
