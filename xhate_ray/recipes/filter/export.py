"""Export a filter, as an encoder of its own with a logistic head."""

from xhate_ray.models.logistic_head import Heads
from xhate_ray.models.writing import save_model
from xhate_ray.predicting.networks import LogisticNetwork
from xhate_ray.recipes.filter.steps import BriefFinetune
from xhate_ray.recipes.filter.training import load_embedder
from xhate_ray.recipes.parts import Member, Written


def export(step: BriefFinetune, member: Member) -> Written:
    save_model(load_embedder(step, member.start, member.weights).encoder.stock, member.target)
    LogisticNetwork.write_heads(Heads.load(member.weights), member.target)
    return Written(LogisticNetwork, takes_offsets=True)
