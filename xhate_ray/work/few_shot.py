"""Run a few-shot step of any kind, or predict more test sets with it.

The step's `learner` names a module with the context manager `learner(step, work)`, which yields a
`Learner`.
"""

from importlib import import_module
from pathlib import Path

from scipy.special import expit

from xhate_ray.steps.few_shot import FewShot
from xhate_ray.store.folder import write_probabilities
from xhate_ray.work.adapting import Adapter, Model, out_of_fold
from xhate_ray.work.context import Facts, Work


def run(step: FewShot, work: Work, target: Path) -> Facts:
    data = work.folder.texts(step.adapt)
    with import_module(step.learner).learner(step, work) as learner:
        adapter = Adapter(step, work.folder, learner)
        if step.cross_validated:
            found = expit(out_of_fold(step, data, adapter.adapted, step.draw))
            write_probabilities(target, step.adapt, found)
            return adapter.facts
        model = adapter.adapted(data)
        _predict_tests(work, target, model)
        if step.keeps_weights and work.order.job.action != "predict":
            model.save(work.weights_file(target))
    return adapter.facts


def predict(step: FewShot, work: Work) -> None:
    folder = work.folder
    if folder.has_weights(step):
        with import_module(step.learner).learner(step, work) as learner:
            _predict_tests(work, folder.of(step), learner.load(folder.weights(step)))
    else:  # The same seed trains the same model again.
        run(step, work, folder.of(step))
        folder.staging(step).clear()


def _predict_tests(work: Work, target: Path, model: Model) -> None:
    work.predict_tests(target, lambda name: expit(model.logits(work.folder.texts(name).texts)))
