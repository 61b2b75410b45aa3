"""An exported model's README: what it is, what it scored, and where it should not be trusted."""

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from xhate_ray.data import samples
from xhate_ray.data.robustness import effects
from xhate_ray.data.splits import train_and_dev
from xhate_ray.export.agreement import Agreement
from xhate_ray.export.choice import Choice
from xhate_ray.export.dev_check import check_on_dev
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.policy_file import in_words
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.process import progress
from xhate_ray.report.languages import language_name
from xhate_ray.report.prose.caveats import adaptation_notes
from xhate_ray.report.prose.summary import at_rate, has_met, too_many_flags
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables import formats
from xhate_ray.report.tables.entries import explained, flattery_marks, is_no_better, margin, span
from xhate_ray.report.tables.groups import group_tables
from xhate_ray.report.tables.kinds import kind_tables
from xhate_ray.report.tables.one_class import RATES_NOTE
from xhate_ray.report.tables.robustness import robustness_table
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.scoring.metrics import METRIC_NAMES
from xhate_ray.words import number

_CHECKED_POSTS, _LONGEST_CHECKED = 100, 200  # Each is read in 21 forms.
_WITH_XHATE = """```sh
xhate predict THIS_FOLDER texts.csv
xhate serve THIS_FOLDER
```

```python
import xhate_ray

(answer,) = xhate_ray.load("THIS_FOLDER").predict(["Have a nice day."])
answer.probability, answer.abusive
```
"""


def model_card(
    results: Results,
    choice: Choice,
    cells: list[ResultCell],
    export: Export,
    usage: str,
    agreement: Agreement | None,
) -> str:
    about = [*_about(results, choice, export)]
    if agreement:
        exact = "Scores below that the sweep had already measured are the exact model's."
        about.append(f"It runs through ONNX. {agreement} {exact}")
    by_group = [table for table in group_tables(results, cells) if table.is_main]
    tables = [_scores(results, cells), *kind_tables(results, cells), *by_group] if cells else []
    tables += [_robustness(results, choice, export), _sources(results, choice)]
    top = formats.markdown(results.full_name(choice.group), about, tables)
    limits = _limits(results, choice, cells, export, has_groups=bool(by_group))
    bullets = "".join(f"- {formats.markdown_text(line)}\n" for line in limits if line)
    usage = _WITH_XHATE + usage.replace(
        "{folder}", str(export.manifest.members(Path("THIS_FOLDER"))[0])
    )
    return f"{top}\n## Limits\n\n{bullets}\n## Use\n\n{usage}"


def _about(results: Results, choice: Choice, export: Export) -> Iterator[str]:
    group, step = choice.group, choice.steps[0]
    check = check_on_dev(results.predictions(group, choice.steps))
    if not check.passed:
        yield f"It was exported with --force, and does not beat the trivial answer: {check}."
    adapted = f", adapted by MLM ({group.mlm}, {group.mlm_language})" if group.parent else ""
    folds = f"It is an ensemble of {step.folds} folds. " if step.folds else ""
    yield (
        f"A binary classifier of abusive language, made with xhate-ray from {group.model} at "
        f"revision {step.model.version[:12]}{adapted}, with the {group.head} head. "
        f"{folds}It was trained on {group.train.name} ({', '.join(group.train.languages)}) with "
        f"{choice.settings(results)}."
    )
    members = ", on average over its members" if len(choice.steps) > 1 else ""
    yield (
        f"It was chosen on dev, where its {METRIC_NAMES[step.metric]} is "
        f"{number(results.dev_score(choice.steps))} at threshold 0.5{members}."
    )
    if check.passed:
        yield f"There it beats the trivial answer: {check}."
    if choice.adapted:
        yield f"Then it learnt {choice.labels}."
    if kinds := export.manifest.kinds_of_abuse:
        yield f"It also gives the probability of each of these kinds: {', '.join(kinds)}."
    yield in_words(export.policy)
    if choice.thresholds_from:
        yield "Its policy was carried over from an earlier export."
    if step.ingredients:
        yield f"In its recipe, {group.recipe}, {'; '.join(step.ingredients)}."


def _scores(results: Results, cells: list[ResultCell]) -> ReportTable:
    entries, main = [], results.metric
    notes = ["Of this export alone, told the language. ± is half a 95% interval over test texts."]
    has_overlap = any(map(results.overlap, cells))
    for cell in cells:
        name = cell.test.name + flattery_marks(results, cell)
        row = (name + (", cross-validated" if cell.is_cross_validated else ""),)
        notes += explained(flattery_marks(results, cell))
        entries.append((row, "texts", Entry(f"{len(cell.labels):,}")))
        if has_overlap:
            entries.append((row, "met in training", Entry(f"{results.overlap(cell):,}")))
        entries.append((row, "at threshold", Entry(f"{cell.threshold:.3g}")))
        beside = margin if main in cell.scores else span
        entries += [(row, m, Entry(number(s.value), beside(s))) for m, s in cell.scores.items()]
        if main not in cell.scores:
            notes.append(RATES_NOTE)
            continue
        floor = results.trivial(cell.test, main)[1].value
        entries.append((row, f"{results.trivial_name}, {main}", Entry(number(floor))))
        if results.abuse_rate:
            notes.append(f"{cell.test.name}: {at_rate(cell, results.abuse_rate)}")
    return ReportTable.of("scores", "Measured scores", ("test set",), entries, dict.fromkeys(notes))


def _robustness(results: Results, choice: Choice, export: Export) -> ReportTable:
    dev = results.dev_set(choice.steps[0])
    short = dev.where(lambda text: len(text) <= _LONGEST_CHECKED)
    posts = samples.balanced(short if len(set(short.labels)) > 1 else dev, _CHECKED_POSTS)
    flag = partial(Predictor(export, device=choice.device).own_flags, "")
    with progress.stage("Trying links, markup and disguises"):
        return robustness_table(effects(flag, posts, seed=1), posts, "its dev set")


def _sources(results: Results, choice: Choice) -> ReportTable:
    train, entries = choice.group.train, []
    learnt = Counter(train_and_dev(choice.steps[0], results.texts)[0].sources)
    for part in train.train_parts:
        row, benchmark = (part.domain,), results.sources.benchmark(part.domain)
        entries.append((row, "language", Entry(train.language_of(part))))
        if learnt:
            entries.append((row, "texts", Entry(f"{learnt[part.domain]:,}")))
        if about := benchmark.descriptions.get(part.domain):
            entries.append((row, "what it holds", Entry(about)))
        if credit := benchmark.credits.get(part.domain):
            entries.append((row, "authors and licence", Entry(credit)))
    for language, steps in choice.adapted.items():
        row = (f"{steps[0].adapt.domain}, an adapt file in {language}",)
        entries.append((row, "language", Entry(language)))
        entries.append((row, "texts", Entry(f"{steps[0].shots:,}")))
    notes = ["A text of a source's rarer class may be counted, and learnt, more than once."]
    return ReportTable.of("sources", "Sources", ("set",), entries, notes if learnt else [])


def _limits(
    results: Results, choice: Choice, cells: list[ResultCell], export: Export, has_groups: bool
) -> Iterator[str]:
    manifest, policy = export.manifest, export.policy
    yield choice.group.train.note
    if weak := [cell.test.name for cell in results.with_f1(cells) if is_no_better(results, cell)]:
        yield f"It does not beat {results.trivial_name} on: {', '.join(weak)}."
    for cell in cells:
        if caution := too_many_flags(cell):
            yield f"{cell.test.name}: {caution}"
        if results.overlaps(cell):
            yield f"{cell.test.name}: {has_met(results, cell)}"
    yield from dict.fromkeys(cell.why_not_independent for cell in cells)
    yield (
        "Nothing is known of domains and languages that are not listed above, and scores usually "
        "fall outside the training data's."
    )
    bias = (
        "was tested for bias only on the groups above" if has_groups else "was not tested for bias"
    )
    yield (
        f"Abusive means what it meant to those who labelled the training data. The model {bias}. "
        "Let a person review what it flags."
    )
    yield (
        f"It was trained on each text's first {manifest.max_tokens} tokens. In xhate, unlike "
        f"other programs, {'; '.join(manifest.reader.phrases)}. The scores above are for that. "
        "Its probabilities are not calibrated."
    )
    if taught := sorted(map(language_name, manifest.taught_languages)):
        yield (
            f"Its encoder was taught {', '.join(taught)}. In any other language it cannot be "
            "trusted, and an answer's untaught_language says so."
        )
    if export.detector:
        yield (
            f"It recognises texts in {', '.join(export.languages)}, and in "
            "any that its policy adds. In another language it may flag far too much or too "
            "little: xhate calibrate corrects that."
        )
    if choice.group.decision.offsets and policy.offsets:
        yield f"Offsets were set on the unlabelled test texts of {', '.join(policy.offsets)}."
    if choice.group.decision.flag_rates and policy.language_thresholds:
        yield (
            "A language's threshold was set on its unlabelled test texts, and fits only texts with "
            "as much abuse. The command xhate calibrate sets it on your own."
        )
    yield from adaptation_notes(
        results, [*choice.declined, *itertools.chain(*choice.adapted.values())]
    )
    if why := results.predictions(choice.group, choice.steps).why_target_is_unmet:
        yield f"On dev, {why}. So it uses the nearest threshold."
    yield "The licences of the base model and of the training data apply."
    domains = choice.group.train.domains
    if share_alike := [x for x in domains if x in results.sources.benchmark(x).share_alike]:
        yield (
            f"Some sources are share-alike: {', '.join(share_alike)}. Their licence asks that what "
            "is adapted from them is shared on the same terms. Whether that covers a model's "
            "weights is not settled, so check before you pass this one on."
        )
    yield from results.sources.notes([choice.group], cells)
