"""The model that a server answers with, and how it is replaced without a gap."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from xhate_ray.errors import XhateError
from xhate_ray.files import digest_files
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.policy_file import CARD, POLICY
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.serving.perspective import attributes_of
from xhate_ray.steps import Precision, digest

_DIGEST_LENGTH = 12


@dataclass(frozen=True, eq=False)
class Served:
    """A model with its policy. A request keeps the one that it found when it arrived."""

    predictor: Predictor
    model_digest: str

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        return cls(predictor, _model_digest(predictor.export.folder))

    @cached_property
    def names(self) -> dict[str, str]:
        policy = self.predictor.export.policy
        values = sorted(policy.values.items()), policy.counts_quotes, policy.allow, policy.deny
        return {"model": self.model_digest, "policy": digest(values)[:_DIGEST_LENGTH]}

    @cached_property
    def attributes(self) -> list[str]:
        return attributes_of(self.predictor.export.manifest.kinds_of_abuse)


@dataclass(frozen=True)
class ModelSource:
    path: Path
    """This is a folder, or a link that may point to another one at each load."""
    precision: Precision = "fp32"
    device: str | None = None

    def load(self, current: Served | None = None) -> Served:
        """Load and check the model. If only the policy is new, `current`'s weights are kept."""
        folder = self.path.resolve()
        export, model_digest = read_export(folder), _model_digest(folder)
        if current and current.model_digest == model_digest:
            predictor = current.predictor.with_policy_of(export)
        else:
            predictor = Predictor(export, self.precision, self.device)
            if _model_digest(folder) != model_digest:
                raise XhateError(f"{folder} changed while it was being loaded.")
        scores = predictor.own_scores(["The first call is slow. So is a check."])
        if not math.isfinite(scores.table.sum()):
            raise XhateError(f"{folder} gives values that are no numbers. Restore it from a copy.")
        return Served(predictor, model_digest)


def _model_digest(folder: Path) -> str:
    """Digest the files that probabilities depend on."""
    files = (
        path
        for path in folder.rglob("[!.]*")
        if path.is_file() and path.stem != "learnt" and not path.name.startswith((POLICY, CARD))
    )
    return digest_files(files)[:_DIGEST_LENGTH]
