"""What a reader must know before trusting the tables."""

from collections.abc import Iterable, Iterator

from xhate_ray.experiment import Experiment
from xhate_ray.report.published import CORPUS_SIZES, MLM_EPOCHS
from xhate_ray.report.results import Results
from xhate_ray.steps import Mlm

_PROTOCOL_SETTINGS = ("max_tokens", "patience", "max_evaluations")


def general_notes(results: Results) -> Iterator[str]:
    groups = results.plan.groups
    yield from filter(None, dict.fromkeys(group.train.note for group in groups))
    yield (
        "Scores are the F1 of the abusive class unless named otherwise, at threshold 0.5, for the "
        "grid point with the best dev F1, averaged over its seeds. ± is half the width of a 95% "
        "bootstrap interval over test texts."
    )
    if missing := len(results.plan.finetunes) - len(results.dev):
        yield f"This sweep is unfinished: {missing:,} of its fine-tunes are missing."
    if departures := sorted(set(_departures(results))):
        yield f"Settings that differ from the protocol: {', '.join(departures)}."
    yield from _overlaps(results)


def is_reduced(results: Results, run: Mlm) -> bool:
    corpus = run.parent
    sentences = _kept(results, run) or corpus.sentences
    return run.epochs < MLM_EPOCHS or sentences < CORPUS_SIZES.get(corpus.language, 0)


def corpus_notes(results: Results, runs: Iterable[Mlm]) -> list[str]:
    notes, models = [], results.folder.pins().models
    for run in runs:
        corpus, kept = run.parent, _kept(results, run)
        size = f"{kept:,}" if kept else f"up to {corpus.sentences:,}"
        cues = corpus.cues.name.replace("paper", "the paper's public terms, a subset of its list")
        note = f"{corpus.language}: {size} sentences of {corpus.source.name}, {run.epochs} epochs."
        if is_reduced(results, run):
            papers = CORPUS_SIZES.get(corpus.language, max(CORPUS_SIZES.values()))
            note += f" A reduced setting: the paper's is {papers:,} and {MLM_EPOCHS}."
        notes.append(f"{note} Cues: {cues}.")
        if kept and (facts := results.folder.record(corpus).corpus):
            notes += facts.warnings(corpus)
        if not models[run.model.name].has_mlm_head:
            notes.append(
                "The model has no pretrained MLM head: rand and filt show the mechanics only."
            )
    return list(dict.fromkeys(notes))


def _kept(results: Results, run: Mlm) -> int | None:
    finished = results.folder.of(run.parent).exists()
    facts = results.folder.record(run.parent).corpus if finished else None
    return facts.kept if facts else None


def _departures(results: Results) -> Iterator[str]:
    for group in results.plan.groups:
        step = group.finetunes[0]
        protocol = {name: Experiment.model_fields[name].default for name in _PROTOCOL_SETTINGS}
        for name, value in (protocol | {"eval_every": group.train.eval_every}).items():
            if getattr(step, name) != value:
                yield f"{name} {getattr(step, name)}"


def _overlaps(results: Results) -> Iterator[str]:
    groups = results.plan.groups
    tests = dict.fromkeys(test for group in groups for test in group.tests)
    parts = (group.train.train_parts + group.train.dev_parts for group in groups)
    for part in dict.fromkeys(part for some in parts for part in some):
        seen = set(results.texts(part).texts)
        for test in tests:
            if shared := sum(text in seen for text in results.texts(test.name).texts):
                yield f"{shared:,} of the texts of {test.name} also stand in {part}, and are kept."
