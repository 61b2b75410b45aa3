"""A setting that is given later sets aside the earlier ones that would defeat it."""

from typing import TYPE_CHECKING, Any

from xhate_ray import pretrained

if TYPE_CHECKING:
    from xhate_ray.spec.experiment import Experiment

BY_UPDATES = ("eval_every", "patience", "max_evaluations")


def giving_way(experiment: "Experiment", new: dict[str, Any]) -> dict[str, Any]:
    """The settings that exclude one of the `new` ones, with their next value. None unsets one."""
    unset: list[str] = []
    values: dict[str, Any] = {}
    if "epochs" in new:
        unset += BY_UPDATES
    if new.keys() & BY_UPDATES:
        unset.append("epochs")
    if "search" in new and experiment.search == "grid":
        unset += ["trials", "lr_range", "dropout_range"]
    unset += [f"{axis}_range" for axis in ("lr", "dropout") if axis in new]
    if "accumulation_steps" in new and experiment.accumulation_steps > 1:
        unset.append("gpu_path")
    if "gpu_path" in new and experiment.gpu_path != "standard":
        unset.append("accumulation_steps")
    skipped = (model.lower().rpartition("/")[2] for model in experiment.skip_mlm)
    if "skip_mlm" in new and pretrained.MBERT in skipped:
        unset.append("adapt_mbert")
    if not new.get("freeze_embeddings", True):
        values["freeze_layers"] = 0
    still_tested = [one for one in experiment.mlm_languages if one in experiment.languages]
    if "languages" in new and still_tested:
        values["mlm_languages"] = still_tested
    return dict.fromkeys(unset) | values
