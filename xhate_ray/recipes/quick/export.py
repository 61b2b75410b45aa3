"""Export a logistic head, with as many of the encoder's layers as it reads."""

from xhate_ray.models.loading import load_encoder
from xhate_ray.models.logistic_head import Heads
from xhate_ray.models.writing import save_model
from xhate_ray.predicting.networks import LogisticNetwork
from xhate_ray.recipes.parts import Member, Written
from xhate_ray.recipes.quick.steps import Probe


def export(step: Probe, member: Member) -> Written:
    save_model(load_encoder(member.start, layers=step.layer), member.target)
    LogisticNetwork.write_heads(Heads.load(member.weights), member.target)
    return Written(LogisticNetwork, takes_offsets=True)
