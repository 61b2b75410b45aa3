"""Fix a run's inputs and its plan in the results folder."""

import shlex
import sys
from pathlib import Path

from xhate_ray.display import Display
from xhate_ray.store.preferences import set_shows_texts, shows_texts
from xhate_ray.store.records import Sweep
from xhate_ray.sweep.preparation import Preparation


def settle_inputs(preparation: Preparation, display: Display) -> None:
    """Pin the inputs, and record the plan with its final keys."""
    inputs, folder = preparation.inputs, preparation.folder
    experiment = preparation.experiment
    stated = "report_texts" in experiment.model_fields_set
    set_shows_texts(folder, experiment.report_texts if stated else shows_texts(folder))
    if downloads := inputs.missing(preparation.plan, preparation.needed_models()):
        display.say(f"Downloading what this machine lacks ({len(downloads)} files and models).")
    plan = inputs.gather(preparation.plan, preparation.needed_models(), display.warn)
    preparation.adopt(plan)
    for name in dict.fromkeys(run.model.name for run in plan.mlm_runs):
        if not inputs.pins.models[name].has_mlm_head:
            display.warn(
                f"{name} has no pretrained MLM head, so MLM starts from a random one. "
                "Its rand and filt rows show the mechanics only."
            )
    planned = {group.identity for group in plan.groups}
    before = folder.sweep().groups if folder.has_sweep() else ()
    earlier = (g for g in before if g.identity not in planned and folder.finished(g.finetunes))
    settings = experiment.model_dump(mode="json") | {"report_texts": shows_texts(folder)}
    command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
    folder.save_sweep(Sweep(settings, plan, tuple(earlier), command))
    for group in plan.groups:
        preparation.backlog.drop_beaten_weights(group)
