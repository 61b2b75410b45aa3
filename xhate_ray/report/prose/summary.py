"""What a report says first: for each language, the best set-up and how it does there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean

from xhate_ray.planning.plans import Group
from xhate_ray.report.languages import language_name
from xhate_ray.report.scores.best import best_cells, contests, shared_tests, with_most_labels
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.groups import GroupRate, group_rates, pooled_rates, pools, weakest
from xhate_ray.report.scores.intervals import NOTHING, Score
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import HOW_TO_GET_A_VERDICT
from xhate_ray.report.tables.entries import is_no_better
from xhate_ray.report.tables.overview import SHORT_NAMES, share_right
from xhate_ray.scoring.offsets import FEWEST_TEXTS
from xhate_ray.words import number, plural

_POSTS, _FEWEST_ABUSIVE_POSTS = 1000, 10
_TOO_MANY_TIMES, _TOO_MANY_POINTS = 2, 10
_MOST_ITEMS_TO_READ = 6
_MEANINGS = {
    "f1_abusive": "F1 is the F1 of the abusive class: from 0 to 100, and high only if most flags "
    "are right and most abuse is found.",
    "f1_macro": "Macro F1 runs from 0 to 100, and is high only if abusive and harmless texts are "
    "both told right.",
}


@dataclass(frozen=True)
class SummaryItem:
    heading: str
    """The heading names the test set and the set-up."""
    lines: list[str]


@dataclass(frozen=True)
class Summary:
    terms: list[str]
    by_language: dict[str, list[SummaryItem]]
    groups: list[str]
    """These name the groups that are harmed most, over all the languages of a domain."""

    @property
    def is_short(self) -> bool:
        return sum(map(len, self.by_language.values())) <= _MOST_ITEMS_TO_READ

    def paragraphs(self) -> list[str]:
        return (
            self.terms
            + self.groups
            + [
                f"{language}, {item.heading}. {' '.join(item.lines)}"
                for language, found in self.by_language.items()
                for item in found
            ]
        )


def summarise(results: Results) -> Summary:
    by_language: dict[str, list[SummaryItem]] = {}
    best = best_cells(results)
    for cell in best:
        test = cell.test
        size = f"{len(cell.labels):,} texts, {cell.labels.mean():.0%} abusive"
        lines = [*_about(results, cell)]
        if later := with_most_labels(results, cell):
            first, *rest = _about(results, later)
            how = ", by cross-validation" if later.is_cross_validated else ""
            source = later.source_of_labels or "this kind of text"
            lines += [f"After {plural(later.shots, 'label')} of {source}{how}: {first}", *rest]
        item = SummaryItem(f"{test.domain} ({size}): {results.full_name(cell.system)}", lines)
        by_language.setdefault(language_name(test.language), []).append(item)
    terms = [*_terms(results, best)] if best else []
    return Summary(terms, dict(sorted(by_language.items())), [*_pooled_groups(results, best)])


def _pooled_groups(results: Results, best: list[ResultCell]) -> Iterator[str]:
    for pool in pools(results, best):
        first = pool[0]
        trained = (
            f", trained on {first.system.train.name}" if first.test in shared_tests(best) else ""
        )
        worst = " ".join(_worst_groups(pooled_rates(results, pool), with_range=False))
        yield f"On {first.test.domain} in {len(pool)} languages together{trained}: {worst}"


def _terms(results: Results, best: list[ResultCell]) -> Iterator[str]:
    yield (
        "Each set-up below is the best on dev, the labelled texts that are held out of training, "
        "of those trained nearest to the test set. Test labels chose nothing."
    )
    if shared_tests(best):
        yield (
            "Where several training sets are equally near, the best of each is shown, because "
            "scores on different dev sets cannot choose between them."
        )
    if any(len({_dev_of(cell) for cell in cells}) > 1 for cells in contests(results)):
        yield "Some set-ups were scored on dev in different ways, so the choice is only a guide."
    yield f"{_MEANINGS[results.metric]} Ranges in brackets are 95% intervals."
    yield from filter(None, dict.fromkeys(cell.why_not_independent for cell in best))
    if any(cell.offset is not None for cell in best):
        yield "Each other language's offset was corrected from its unlabelled test texts."
    if not all(cell.covers_seeds for cell in best):
        yield (
            "Where it says one seed, the interval leaves out the spread between seeds, and "
            f"training again can move a score beyond it. {HOW_TO_GET_A_VERDICT}"
        )
    if not results.abuse_rate:
        yield (
            "Where abuse is rarer than in a test set, more flags are wrong. To see how many: "
            "xhate report OUT --abuse-rate 0.03"
        )


def _dev_of(cell: ResultCell) -> object:
    step = cell.steps[0]
    return step.folds, step.metric


def _about(results: Results, cell: ResultCell) -> Iterator[str]:
    sentences, has_both = [], results.metric in cell.scores
    if has_both:
        score = cell.scores[results.metric]
        name, trivial = results.trivial(cell.test, results.metric)
        seeds = "" if cell.covers_seeds else ", one seed"
        ends = f" ({number(score.low)} to {number(score.high)}{seeds})" if score.margin else ""
        versus = "which does not beat" if is_no_better(results, cell) else "against"
        sentences.append(
            f"{SHORT_NAMES[results.metric]} {number(score.value)}{ends}, {versus} "
            f"{number(trivial.value)} for {name}."
        )
    parts = []
    if cell.labels.any():
        parts.append(f"misses {_percent(cell.share(abusive=True), missed=True)} of the abuse")
    if not cell.labels.all():
        parts.append(f"wrongly flags {_percent(cell.share(abusive=False))} of the harmless texts")
    yield " ".join([*sentences, f"It {' and '.join(parts)}."])
    if results.abuse_rate and has_both:
        yield at_rate(cell, results.abuse_rate)
    yield from _worst_groups(group_rates(results, cell))
    yield from _cautions(results, cell)


def at_rate(cell: ResultCell, abuse_rate: float) -> str:
    """Say what a cell's recall and false-positive rate come to at a share of abuse."""
    recall, fpr = cell.share(abusive=True), cell.share(abusive=False)
    posts = _POSTS
    while posts * abuse_rate < _FEWEST_ABUSIVE_POSTS:
        posts *= 10
    abusive = round(posts * abuse_rate)
    harmless = posts - abusive
    found, wrong = round(abusive * recall.value / 100), round(harmless * fpr.value / 100)
    counts = (
        f"At {100 * abuse_rate:g}% abuse, of {posts:,} posts it flags about {found + wrong:,}: "
        f"{found:,} of the {abusive:,} abusive ones, and {wrong:,} of the {harmless:,} harmless."
    )
    if not (recall.value or fpr.value):
        return counts
    right, least, most = (
        share_right(abuse_rate, *pair)
        for pair in ((recall.value, fpr.value), (recall.low, fpr.high), (recall.high, fpr.low))
    )
    return f"{counts} So {_with_range(right, least, most)} of its flags are right."


def too_many_flags(cell: ResultCell) -> str | None:
    """Say that a system flags far more than is labelled abusive, and what helps, or return None."""
    if not cell.runs:
        return None
    flagged = 100 * fmean(decisions.flags.mean() for decisions in cell.runs.values())
    abusive = 100 * float(cell.labels.mean())
    if flagged + NOTHING < max(_TOO_MANY_TIMES * abusive, abusive + _TOO_MANY_POINTS):
        return None
    labels = "more" if cell.shots else "a few dozen"
    remedies = [
        f"{labels} randomly sampled labels as an adapt file",
        "`xhate calibrate` on your own traffic",
    ]
    if isinstance(group := cell.system, Group):
        has_setting = "offsets" in group.recipe_class.Settings.model_fields
        if has_setting and not group.decision.offsets:
            remedies.append("a run with --offsets")
    return (
        f"It flags {flagged:.0f}% of these texts, but {abusive:.0f}% are labelled abusive. "
        f"What helps is {', '.join(remedies[:-1])}, or {remedies[-1]}."
    )


def has_met(results: Results, cell: ResultCell) -> str:
    return f"It has met {results.overlap(cell):,} of these texts in training, which flatters it."


def _worst_groups(rates: Iterable[GroupRate], with_range: bool = True) -> Iterator[str]:
    for heading, worst in weakest(rates).items():
        parts = []
        for rate in worst:
            missed = rate.metric == "recall"
            share = _percent(rate.score, missed)
            share = share if with_range else share.partition(" ")[0]
            verb, kind = ("misses", "abusive") if missed else ("wrongly flags", "harmless")
            parts.append(f'{verb} {share} of the {rate.texts:,} {kind} "{rate.group}" texts')
        yield f"By {heading}, where it is weakest, it {', and '.join(parts)}."


def _cautions(results: Results, cell: ResultCell) -> Iterator[str]:
    if warning := too_many_flags(cell):
        yield warning
    if results.overlaps(cell):
        yield has_met(results, cell)
    if (
        cell.group.decision.offsets
        and not (cell.shots or cell.in_training_language)
        and cell.offset is None
    ):
        yield f"This language's offset is not corrected: that takes {FEWEST_TEXTS} texts."
    if not cell.complete:
        yield "This is provisional, since trials are missing."


def _percent(share: Score, missed: bool = False) -> str:
    value, low, high = share.value, share.low, share.high
    if missed:
        value, low, high = 100 - value, 100 - high, 100 - low
    return _with_range(value, low, high)


def _with_range(value: float, low: float, high: float) -> str:
    decimals = 1 if high < 10 else 0
    return f"{value:.{decimals}f}% ({low:.{decimals}f} to {high:.{decimals}f})"
