"""A toy recipe: naive Bayes on a text's tokens. It belongs in `xhate_ray/recipes/`."""

import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import expit

from xhate_ray.data.splits import train_and_dev
from xhate_ray.predicting.manifest import HEAD_WEIGHTS
from xhate_ray.predicting.networks import Network
from xhate_ray.recipes.parts import Learning, Trainable, Written
from xhate_ray.recipes.recipe import Recipe
from xhate_ray.recipes.settings import RecipeSettings
from xhate_ray.steps.setting_types import Amount

BUCKETS = 4096


class BayesSettings(RecipeSettings):
    title = "the bayes recipe"

    smoothing: Amount = 1
    """Add this to the count of every token."""


@dataclass(frozen=True, kw_only=True)
class Counting(Trainable):
    kind = "counting"
    stored_in = "counts"
    priority = 3
    needs_gpu = False
    noun, plural = "count", "counts"
    is_deterministic = True

    smoothing: float
    head: str = "counts"

    def run(self, work):
        train, dev = train_and_dev(self, work.folder.texts)
        prior = np.full((2, BUCKETS), float(self.smoothing))
        model = Counts(prior, np.zeros(1), partial(work.tokens, self)).add(train)
        model.save(work.weights_file)
        work.predict_tests(model.probabilities)
        return work.keep_best_on_dev(self, dev, [({}, model.probabilities(dev.texts))])[1]

    def predict(self, work):
        work.predict_tests(Learner(self, work).load(work.folder.weights(self)).probabilities)

    def export(self, member):
        shutil.copyfile(member.weights, member.target / HEAD_WEIGHTS)
        return Written(CountsNetwork)


@dataclass(frozen=True, kw_only=True)
class Recounting(Learning):
    kind = "recounting"
    needs_gpu = False
    is_correction = False

    parent: Counting

    def learner(self, work):
        return nullcontext(Learner(self.parent, work))


class Bayes(Recipe):
    kind = "bayes"
    Settings = BayesSettings
    defaults: ClassVar = {"max_tokens": 48}
    named_by = ("smoothing",)
    few_shot = Recounting

    def candidates(self, start):
        yield Counting(
            model=start.model,
            parent=None,
            train=start.train.name,
            train_data=start.train_data,
            dev_data=start.dev_data,
            seed=0,
            max_tokens=self.settings.max_tokens,
            precision="fp32",
            metric=self.settings.metric or start.train.metric,
            smoothing=self.settings.smoothing,
        )


class Counts:
    """How often each token stands in each class."""

    facts: ClassVar = {}

    def __init__(self, counts, bias, tokens=None):
        self.counts, self.bias, self.tokens = counts.copy(), bias.copy(), tokens

    def add(self, data):
        for ids, label in zip(self.tokens(data.texts), data.labels, strict=True):
            np.add.at(self.counts[label], ids % BUCKETS, 1)
        return self

    def logits_of_tokens(self, tokens):
        harmless, abusive = np.log(self.counts / self.counts.sum(axis=1, keepdims=True))
        return np.array([(abusive - harmless)[ids % BUCKETS].sum() for ids in tokens]) + self.bias

    def logits(self, texts):
        return self.logits_of_tokens(self.tokens(texts))

    def probabilities(self, texts):
        return expit(self.logits(texts))

    def shift(self, by):
        self.bias -= by

    def save(self, path):
        save_file({"counts": self.counts, "bias": self.bias}, path)


class Learner:
    def __init__(self, parent, work):
        self._parent, self._work = parent, work

    def load(self, weights):
        return Counts(**load_file(weights), tokens=partial(self._work.tokens, self._parent))

    def learn(self, sample, shift):
        model = self.load(self._work.folder.weights(self._parent))
        model.shift(shift)
        return model.add(sample)


class CountsNetwork(Network):
    kind = "counts"

    def __init__(self, folder, manifest, device):
        self._counts = Counts(**load_file(folder / HEAD_WEIGHTS))

    def probabilities(self, passages, languages):
        return expit(self._counts.logits_of_tokens([passage.ids for passage in passages]))
