"""How much disk the rest of a sweep needs."""

from collections.abc import Mapping

from xhate_ray.backlog import Backlog
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import Corpus, Finetune, Mlm

# For a plan made before a model is downloaded: XLM-R base, the largest of the paper's.
_UNKNOWN = Pretrained("", "", None, True, bytes=1_113_000_000, finetuned_bytes=498_000_000)
_BYTES_PER_SENTENCE, _BYTES_PER_RESULT = 250, 150_000
# The weights, their best state and Adam's two moments; twice while a checkpoint is replaced.
_COPIES_WHILE_RUNNING = 8


def bytes_kept(backlog: Backlog, models: Mapping[str, Pretrained], keep_weights: str) -> float:
    """What the open jobs will have added when the sweep ends."""
    total = 0.0
    for job in backlog.open.values():
        total += _BYTES_PER_RESULT
        if isinstance(job.step, Corpus):
            total += 2 * job.step.sentences * _BYTES_PER_SENTENCE
        elif isinstance(job.step, Mlm):
            total += models.get(job.step.model.name, _UNKNOWN).bytes
    for group in backlog.plan.groups:
        jobs = [backlog.open[step.key] for step in group.finetunes if step.key in backlog.open]
        trained = sum(job.action != "predict" for job in jobs)
        kept = {"none": 0, "winners": min(trained, len(group.points[0])), "all": trained}
        total += kept[keep_weights] * models.get(group.model, _UNKNOWN).finetuned_bytes
    return total


def bytes_per_running_trial(backlog: Backlog, models: Mapping[str, Pretrained]) -> float:
    """The most that one trial holds for a while."""
    sizes = [0]
    for job in backlog.open.values():
        if not isinstance(job.step, Corpus) and job.action != "predict":
            model = models.get(job.step.model.name, _UNKNOWN)
            sizes.append(model.finetuned_bytes if isinstance(job.step, Finetune) else model.bytes)
    return _COPIES_WHILE_RUNNING * max(sizes)


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e8 else f"{count / 1e6:.0f} MB"
