"""What a results folder remembers from one command to the next."""

from dataclasses import dataclass

from xhate_ray.files.shared_disk import exists
from xhate_ray.store.folder import ResultsFolder, read_json, write_json

_FILE = "preferences.json"


@dataclass(frozen=True)
class _Preferences:
    report_texts: bool


def shows_texts(folder: ResultsFolder) -> bool:
    """Whether the folder's reports may hold texts."""
    if exists(folder.path / _FILE):
        return read_json(folder.path / _FILE, _Preferences).report_texts
    if folder.has_sweep():  # The first release kept it among the latest run's settings.
        return bool(folder.sweep().experiment.get("report_texts", True))
    return True


def set_shows_texts(folder: ResultsFolder, shown: bool) -> None:
    """It holds for every later run and report, until it is set again."""
    write_json(folder.path / _FILE, _Preferences(shown))
