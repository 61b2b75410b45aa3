"""Prepare a new results folder to repeat every run of another, from that one's own data.

All that was trained is trained again. What cannot be made again without the original files is
copied: the labelled sets, the sampled corpora, and the predictions that `xhate score` brought in.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xhate_ray import pretrained
from xhate_ray.errors import XhateError
from xhate_ray.files import replacing
from xhate_ray.pretrained import pickles
from xhate_ray.spec.experiment import PRESET_PREFIX, PRESETS, Experiment
from xhate_ray.spec.settings import RunSettings
from xhate_ray.steps.baseline import BASELINE
from xhate_ray.steps.corpus import Corpus
from xhate_ray.store import migrations
from xhate_ray.store.external import external_systems
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.preferences import shows_texts
from xhate_ray.store.records import RunRecord

# These belong to a machine or to its user, so they are not taken from the folder.
_OF_THE_MACHINE = RunSettings.model_fields.keys() - {"keep_weights"}


def is_results_folder(name: str | Path, out: str | Path | None) -> bool:
    """Return whether a name that `xhate run` was given means a folder, rather than a preset."""
    path = Path(name).expanduser()
    if str(name) not in PRESETS:
        return path.is_dir()
    # No folder is repeated into itself, so with that --out the preset is meant.
    if (path / "plan.json").exists() and not (out and Path(out).resolve() == path.resolve()):
        raise XhateError(
            f'"{name}" is a preset, and also a results folder here. Write {PRESET_PREFIX}{name} '
            f"for the preset, or ./{name} to repeat the folder. To go on in it, add --out {name}."
        )
    return False


class Repetition:
    def __init__(self, path: str | Path, settings: Mapping[str, Any]) -> None:
        """`settings` may say where it runs, and where the folders of its models lie now."""
        self.original = ResultsFolder.existing(path)
        changed = settings.keys() - RunSettings.model_fields.keys() - {"models"}
        if changed := changed | (settings.keys() & {"data_dir"}):
            raise XhateError(
                f"--{min(changed).replace('_', '-')}: a folder's runs are repeated as they were, "
                "from its own data. Run an experiment to change them."
            )
        asked = Experiment(**settings).anchored()
        if not asked.out or asked.out == self.original.path:
            raise XhateError(f"{path} is a results folder. To repeat its runs, add --out NEW.")
        self.copy = ResultsFolder(asked.out)
        self._stated = {name: getattr(asked, name) for name in settings if name != "models"}
        moved = asked.models if "models" in settings else ()
        self._moved = {pretrained.name_of(location): location for location in moved}
        # `xhate report` may have withdrawn either folder's texts since the last run.
        self._shows_texts = shows_texts(self.original) and shows_texts(self.copy)
        self.runs = [(self._experiment(run), run) for run in self.original.runs()]
        self._check_models(asked.allow_pickle)

    @property
    def notices(self) -> list[str]:
        if not self.runs[0][1].is_migrated:
            return []
        return [
            f"An earlier release began {self.original.path}, and kept only its last experiment. "
            "That is repeated by today's rules, so its scores may differ."
        ]

    def copy_inputs(self) -> None:
        """Fill the new folder. Its pins come last, so that an interrupted copy is made again."""
        pins, present = self.original.pins(), self.copy.pins()
        if present.data == pins.data:
            return
        if present.data:
            raise XhateError(f"{self.copy.path} holds a sweep on other data. Name another --out.")
        self.copy.create()
        root = self.original.path
        places = [root / "data", root / Corpus.stored_in, root / "studies"]
        systems = (one for one in external_systems(self.original) if one.model != BASELINE)
        places += [system.place(self.original) for system in systems]
        for file in (file for place in places for file in place.rglob("*") if file.is_file()):
            with replacing(self.copy.path / file.relative_to(root)) as partial:
                shutil.copyfile(file, partial)
        self.copy.save_pins(pins)

    def _experiment(self, run: RunRecord) -> Experiment:
        known = Experiment.model_fields.keys() - _OF_THE_MACHINE
        settings = {name: x for name, x in migrations.settings_of(run).items() if name in known}
        settings["report_texts"] = self._shows_texts
        for name in settings.keys() & {"models", "english_only", "skip_mlm"}:
            settings[name] = [self._moved.get(pretrained.name_of(x), x) for x in settings[name]]
        return Experiment(**settings | self._stated)

    def _check_models(self, allow_pickle: bool) -> None:
        pinned = self.original.pins().models
        if strangers := self._moved.keys() - pinned.keys():
            raise XhateError(
                f'--models: no model of {self.original.path} is called "{min(strangers)}". '
                f"It used {', '.join(pinned)}."
            )
        for name, model in pinned.items():
            location = self._moved.get(name, model.location)
            if model.revision.endswith(pickles.MARK) and not allow_pickle:
                raise pickles.refusal(location)
            if pretrained.is_folder(location) and not Path(location).is_dir():
                raise XhateError(
                    f"the model folder {location} is missing, and a results folder holds no copy "
                    f"of it. If it has moved, pass --models PATH/{name}."
                )
