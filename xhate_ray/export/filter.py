"""Export a filter, as an encoder of its own with a logistic head."""

from xhate_ray.export.member import Member, Written
from xhate_ray.models.logistic_head import Head
from xhate_ray.models.writing import save_model
from xhate_ray.predicting.manifest import HEAD_WEIGHTS
from xhate_ray.steps.filter import Filter
from xhate_ray.training.filter import load_embedder


def export(member: Member) -> Written:
    step = member.step
    assert isinstance(step, Filter)
    save_model(load_embedder(step, member.start, member.weights).encoder.stock, member.target)
    Head.load(member.weights).save(member.target / HEAD_WEIGHTS)
    return {"kind": "logistic", "takes_offsets": True}
