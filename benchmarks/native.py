"""The native sets of a finished run of docs/results/quick.toml, for several benchmarks."""

from collections.abc import Callable, Iterable
from statistics import fmean

from scipy.special import expit

from xhate_ray.models.logistic_head import LogisticHead
from xhate_ray.recipes.quick.encoding import Vectors
from xhate_ray.recipes.quick.steps import Probe
from xhate_ray.recipes.quick.training import vectors_of
from xhate_ray.report.tables.formats import markdown_table
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps.set_names import Part, SetName
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.words import number

_DOMAIN = "native"


class NativeSets:
    def __init__(self, out: str) -> None:
        self.folder = ResultsFolder.existing(out)
        group = self.folder.sweep().plan.groups[0]
        (step,) = group.candidates
        assert isinstance(step, Probe)
        self.step, self.head = step, LogisticHead.load(self.folder.weights(step))
        self.languages = [test.language for test in group.tests if test.domain == _DOMAIN]

    def name(self, language: str, part: Part) -> SetName:
        return SetName.of(_DOMAIN, part, language)

    def vectors(self, name: str) -> Vectors:
        return vectors_of(self.step, self.folder, name)

    def probabilities(self, name: str) -> Floats:
        texts = self.folder.texts(name).texts
        found: Floats = expit(self.vectors(name).logits(texts, self.head.logits))
        return found

    def print_table(
        self, heading: str, measure: Callable[[str], Iterable[tuple[str, float]]]
    ) -> None:
        """Print a row for each figure that `measure` gives, and a column for each language."""
        rows: dict[str, dict[str, float]] = {}
        for language in self.languages:
            for name, value in measure(language):
                rows.setdefault(name, {})[language] = value
        entries = [
            ((name,), column, Entry(number(value)))
            for name, row in rows.items()
            for column, value in (row | {"mean": fmean(row.values())}).items()
        ]
        print(markdown_table(ReportTable.of("", "", (heading,), entries)), end="\n\n")
