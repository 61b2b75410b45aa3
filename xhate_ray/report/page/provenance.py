"""How a report was made: enough to make it again, but not where its files lay."""

import re
import shlex
from collections import defaultdict
from importlib import metadata
from typing import Any

from xhate_ray.report.scores.results import Results
from xhate_ray.spec.experiment import Experiment

_PATH_START = r"""(?<![^\s=,"'])(?:file://|~[\w.-]*)?/(?=\S)"""
# A folder's name may hold spaces, so a path runs on until the next one, or a closing quote.
_PATH_END = r"""[\s=,"']/|["'][,\]}]"""
_FOLDERS = re.compile(rf"{_PATH_START}(?:(?:(?!{_PATH_END}).)*/)?", re.DOTALL)


def without_paths(value: Any) -> Any:
    """Cut each absolute path in a text, or in a setting's lists and tables, to its last part."""
    if isinstance(value, list):
        return [without_paths(one) for one in value]
    if isinstance(value, dict):
        return {name: without_paths(one) for name, one in value.items()}
    return _FOLDERS.sub("…/", value) if isinstance(value, str) else value


def provenance(results: Results) -> dict[str, dict[str, str]]:
    """Return how the results were made, as names and values under each section's title."""
    pins, sweep = results.folder.pins(), results.sweep
    defaults = Experiment(report_texts=True).model_dump(mode="json")
    changed = {name: v for name, v in sweep.experiment.items() if v != defaults.get(name)}
    command = shlex.join(without_paths(shlex.split(sweep.command)))
    used: dict[str, set[str]] = defaultdict(set)
    for record in results.records.values():
        for name, value in ({"hardware": record.hardware} | record.versions).items():
            used[name].add(value)
    sections: dict[str, dict[str, str]] = {
        "The latest run": {"command": command or "not recorded"}
        | {name: str(without_paths(value)) for name, value in changed.items()},
        "Data, by the SHA-256 of its texts and labels": {
            name: f"{len(results.texts(name).labels):,} texts, {pins.data[name]}"
            for name in results.plan.data_names
        },
        "Whom to cite for the data, and its licences": {
            domain: benchmark.credits[domain]
            for domain, benchmark in results.benchmarks.items()
            if domain in benchmark.credits
        },
        "Models, by revision": {name: model.revision for name, model in pins.models.items()},
        "Corpora": {
            corpus.language: f"{corpus.source.name}, {corpus.source.version}"
            for corpus in results.plan.corpora
        },
        "Trained with": {name: "; ".join(sorted(values)) for name, values in used.items()},
        "Reported with": {"xhate-ray": metadata.version("xhate-ray")},
    }
    return {title: facts for title, facts in sections.items() if facts}
