"""Replace the folder's copy of a test set with a corrected one.

Predictions are set aside before the copy changes, so a kill at any moment leaves none beside texts
that they were not made for. They come back if those texts do.
"""

from pathlib import Path

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.files import flush
from xhate_ray.files.json_files import write_json
from xhate_ray.files.shared_disk import exists, names_in
from xhate_ray.steps import digest
from xhate_ray.store.folder import STEP_FOLDERS, ResultsFolder, kinds_file, predictions_file


def replace_texts(folder: ResultsFolder, name: str, new: LabelledTexts) -> None:
    old_texts = folder.texts(name).texts if folder.has_texts(name) else ()
    old_version, new_version = digest(old_texts), digest(new.texts)
    places = [
        folder.path / kind / entry
        for kind in STEP_FOLDERS
        for entry in names_in(folder.path / kind)
    ]
    # A set counts as predicted by the first file, so that one leaves first and comes back last.
    files = [file_of(place, name) for place in places for file_of in (predictions_file, kinds_file)]
    for file in files:
        _move(file, _set_aside(file, old_version))
    write_json(folder.texts_file(name), new)
    flush(folder.texts_file(name).parent)
    for file in reversed(files):
        _move(_set_aside(file, new_version), file)


def _set_aside(file: Path, version: str) -> Path:
    return file.parent / "earlier" / f"{file.stem}.{version[:12]}.npy"


def _move(source: Path, target: Path) -> None:
    if exists(source):
        target.parent.mkdir(exist_ok=True)
        source.replace(target)
        flush(source.parent)
