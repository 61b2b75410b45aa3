"""Read the results folders of earlier releases, and fill in what they did not store.

Nothing is rewritten here. What a later run saves has today's form.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.benchmarks import sample
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.own import OwnData
from xhate_ray.files.shared_disk import exists
from xhate_ray.planning.plans import Group, Origin, Pins, Plan
from xhate_ray.reading.reader import reader_of_format_3
from xhate_ray.steps import Step
from xhate_ray.steps.baseline import SYSTEMS
from xhate_ray.store.origins import DATA_DIR, origin, origin_of_cues, origin_of_set
from xhate_ray.store.records import Record, RunRecord, Sweep


def _with_kind(step: Any) -> Any:
    """Infer a stored step's kind, which the first release did not write."""
    if not isinstance(step, dict) or "kind" in step:
        return step
    if "train" in step:
        return step | {"kind": "finetune"}
    return step | {"kind": "mlm" if "variant" in step else "corpus"}


def _with_reader(step: Any) -> Any:
    """Give a stored step, and its parent, the reader that its `whole_texts` stood for."""
    if not isinstance(step, dict):
        return step
    if "parent" in step:
        step = step | {"parent": _with_reader(step["parent"])}
    if not step.get("whole_texts"):
        return step
    is_filter, is_quick = "length_discount" in step, "layer" in step
    keyed_as = {name: step[name] for name in ("whole_texts", "length_discount") if name in step}
    reader = reader_of_format_3(is_filter, step.get("length_discount", 0.5 if is_quick else None))
    return step | {"reader": replace(reader, keyed_as=tuple(keyed_as.items()))}


def _record(content: Any) -> Any:
    with suppress(LookupError, TypeError):  # Validation then says what is wrong.
        content["step"] = _with_reader(_with_kind(content["step"]))
    return content


def _sweep(content: Any) -> Any:
    with suppress(LookupError, TypeError):
        for group in (*content["plan"]["groups"], *content["earlier"]):
            group["finetunes"] = [_with_reader(_with_kind(step)) for step in group["finetunes"]]
        for steps in (content["plan"].get("other_steps", []), content.get("earlier_steps", [])):
            steps[:] = map(_with_reader, steps)
    return content


def _with_domains(sweep: Sweep) -> Sweep:
    """Infer each training set's domains from its parts, named DOMAIN or DOMAIN-LANGUAGE."""
    tested = {test.domain for group in sweep.groups for test in group.tests}

    def completed(group: Group) -> Group:
        train, domains = group.train, []
        if train.domains:
            return group
        for part in train.train_parts:
            domain, _, ending = part.domain.rpartition("-")
            has_language = domain and ending in train.languages and part.domain not in tested
            domains.append(domain if has_language else part.domain)
        return replace(group, train=replace(train, domains=tuple(dict.fromkeys(domains))))

    return _with_groups(sweep, completed)


AnyRecord: Any = Annotated[Record, BeforeValidator(_record)]
AnySweep: Any = Annotated[Sweep, BeforeValidator(_sweep), AfterValidator(_with_domains)]


def unwritten_record(step: Step, path: Path) -> Record | None:
    """Return a stand-in record for a baseline of the first release, which stored none."""
    if step.stored_in != SYSTEMS or exists(path):
        return None
    return Record(step, path.parent.stat().st_mtime, 0, host="", hardware="", versions={})


def report_texts(sweep: Sweep) -> bool:
    """Return `report_texts` from the latest run's settings, where the first release kept it."""
    return bool(sweep.experiment.get("report_texts", True))


def runs_of(sweep: Sweep, pins: Pins) -> list[RunRecord]:
    """Return the one run that a folder without `runs.json` knows of."""
    return [RunRecord(sweep.experiment, pins.corpora, is_migrated=True)]


def settings_of(run: RunRecord) -> dict[str, Any]:
    """Return a run's settings. Earlier releases left out any file that those did not ask for."""
    return {"allow_unused_files": True} | run.experiment


def is_copy_of(copy: LabelledTexts, found: LabelledTexts) -> bool:
    """Return whether `copy` is `found` plus rows that earlier releases kept.

    Those are the rows of repeated texts and, in the first release, the rows without a text.
    """
    as_read = found.as_read.digest if found.as_read else found.digest
    with_texts = copy.where(lambda text: bool(text.strip()))
    return copy.digest != found.digest and with_texts.digest == as_read


def holds_more_than(copy: LabelledTexts, found: LabelledTexts) -> bool:
    """Return whether `copy` is a public set `found` plus the near duplicates that it once had."""
    kept = copy.where(set(found.texts).__contains__)
    return copy.digest != found.digest and kept.digest == found.digest


def complete_pins(pins: Pins, sweep: Sweep | None) -> None:
    """Add what the first release did not pin: origins, and the versions of excluded test sets."""
    if sweep and not pins.origins:
        pins.origins = _origins(sweep, pins)
    for language, pinned in pins.corpora.items():
        versions = pinned.excluded_versions or tuple(pins.data[name] for name in pinned.excluded)
        pins.corpora[language] = replace(pinned, excluded_versions=versions)


def _origins(sweep: Sweep, pins: Pins) -> dict[str, Origin]:
    """Rebuild the inputs' origins from the paths in the latest run's settings."""
    settings = sweep.experiment
    out = Path(settings["out"]) if settings.get("out") else None
    data_dir = Path(settings[DATA_DIR]) if settings.get(DATA_DIR) else None
    own_data = [OwnData(**entry) for entry in settings.get("data", ())]
    # In the first release, the demo's names always meant the demo's sets.
    sources = Catalogue(data_dir, own_data, train=sample.NAMES).sources
    found = {
        f"set {name}": origin_of_set(source, data_dir, out)
        for name, source in sources.items()
        if name in pins.data
    }
    for name, model in pins.models.items():
        found[f"model {name}"] = origin([model.location], out)
    for language, corpus in pins.corpora.items():
        found[f"corpus {language}"] = origin([corpus.location], out)
        found[f"cues {language}"] = origin_of_cues(settings.get("cues", ()), out)
    if data_dir:
        found[DATA_DIR] = origin([str(data_dir)], out)
    return found


def with_todays_names(sweep: Sweep) -> Sweep:
    """`quick` had offsets unless its name said otherwise. A new run must not take its place."""

    def renamed(group: Group) -> Group:
        parts = [part for part in group.recipe.split("+") if part != "no_offsets"]
        if group.decision.offsets and "offsets" not in parts:
            parts.insert(1 + sum(part.startswith("layer=") for part in parts), "offsets")
        return replace(group, recipe="+".join(parts))

    return _with_groups(sweep, renamed)


def with_stored_rules(plan: Plan, earlier: Iterable[Group], finished: Iterable[Step]) -> Plan:
    """Go on as the folder's finished steps did, so that they stay valid.

    A recipe keeps its reader and constants, and own sets that were concatenated stay so.
    """
    done = {step.key for step in finished}
    trained = [(group, step) for group in earlier for step in group.candidates if step.key in done]
    stored = {group.recipe_class: step for group, step in trained}
    concatenated = {group.train.name for group, _ in trained if not group.train.is_balanced}
    groups, notices = [], [*plan.notices]
    for group in plan.groups:
        new = group.candidates[0]
        if old := stored.get(group.recipe_class):
            kept = {name: getattr(old, name) for name in old.constants}
            group = _with_fields(group, **kept)
            if replace(group.candidates[0], reader=replace(old.reader, keyed_as=())) != new:
                notices.append(
                    f"In this folder, {group.recipe_class.kind} goes on reading texts and learning "
                    "as its earlier runs did. For today's way, name a new --out."
                )
        if group.train.is_balanced and group.train.name in concatenated:
            group = _with_fields(group, source_texts=0)
            group = replace(group, train=replace(group.train, is_balanced=False))
            notices.append(
                f"In this folder, {group.train.name} goes on joining its sets as they are. To have "
                "each one balanced, name a new --out."
            )
        groups.append(group)
    return replace(plan, groups=tuple(groups), notices=tuple(dict.fromkeys(notices)))


def _with_fields(group: Group, **fields: Any) -> Group:
    return replace(group, candidates=tuple(replace(step, **fields) for step in group.candidates))


def _with_groups(sweep: Sweep, change: Callable[[Group], Group]) -> Sweep:
    plan = replace(sweep.plan, groups=tuple(map(change, sweep.plan.groups)))
    return replace(sweep, plan=plan, earlier=tuple(map(change, sweep.earlier)))
