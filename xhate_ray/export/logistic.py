"""Export a logistic head, with as many of the encoder's layers as it reads."""

import shutil

from xhate_ray.export.member import Member, Written
from xhate_ray.models.loading import load_encoder
from xhate_ray.models.writing import save_model
from xhate_ray.predicting.manifest import HEAD_WEIGHTS
from xhate_ray.steps.probe import Probe


def export(member: Member) -> Written:
    step = member.step
    assert isinstance(step, Probe)
    save_model(load_encoder(member.start, layers=step.layer), member.target)
    shutil.copyfile(member.weights, member.target / HEAD_WEIGHTS)
    return {"kind": "logistic", "takes_offsets": True}
