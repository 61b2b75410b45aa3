"""The table of what a recipe gains over the paper's."""

from collections.abc import Iterator, Sequence

from xhate_ray.recipes.paper.recipe import PAPER
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import HOW_TO_GET_A_VERDICT
from xhate_ray.report.statistics.recipe_gains import MAIN_METRIC, RARE, Gain
from xhate_ray.report.tables.entries import ONE_SEED, PROVISIONAL, READS_TEXTS, explained, margin
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.words import number, signed

_UNLIKE = "~"


def gain_tables(results: Results, gains: Sequence[Gain]) -> Iterator[ReportTable]:
    entries = []
    for gain in gains:
        one = gain.comparison
        aside = f"{margin(one.difference, one.covers_seeds)} from {number(one.theirs.value)}"
        entry = Entry(signed(one.difference.value) + _marks(gain), aside.strip())
        if gain.metric == MAIN_METRIC:
            entries.append(((results.full_name(gain.group), gain.condition), gain.test, entry))
    if entries:
        notes = [
            "Means over test sets, with half the width of a paired 95% interval over test texts "
            "and seeds.",
            f"At {RARE:.0%} abusive, the target languages' texts are reweighted to that share, "
            "while the source's stay as they are.",
        ]
        used = "".join(map(_marks, gains))
        if not all(gain.comparison.covers_seeds for gain in gains):
            used += ONE_SEED
        notes += explained(used)
        if _UNLIKE in used:
            notes.append(f"Marked {_UNLIKE}: heads, seeds, grids or stopping rules differ.")
        if not all(gain.comparison.allows_verdict for gain in gains):
            notes.append(HOW_TO_GET_A_VERDICT)
        title = f"What a recipe gains over {PAPER}, in macro F1"
        yield ReportTable.of("recipe-gains", title, ("set-up", "tested in"), entries, notes)


def _marks(gain: Gain) -> str:
    marks = {
        READS_TEXTS: gain.reads_test_texts,
        _UNLIKE: not gain.tuned_alike,
        PROVISIONAL: not gain.comparison.complete,
    }
    return "".join(mark for mark, applies in marks.items() if applies)
