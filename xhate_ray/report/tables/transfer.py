"""The paper's transfer tables. SAME is a view here, never a training of its own."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from xhate_ray.data.benchmark import TestSet
from xhate_ray.data.benchmarks.xhate import CORPUS_SIZES, MLM_EPOCHS
from xhate_ray.planning.plans import Group
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import tuned_alike
from xhate_ray.report.tables.entries import legend, score_entry, trivial_entry
from xhate_ray.report.tables.table import Entry, ReportTable, in_file_name
from xhate_ray.scoring.metrics import AT_RATE, METRICS
from xhate_ray.steps.mlm import Mlm
from xhate_ray.words import signed

_VARIANTS = ("none", "rand", "filt")
_METRICS_NOTE = (
    "precision is the share of flags that are right, recall the share of abuse that is found, and "
    "fpr the share of harmless texts that are flagged. auroc and average_precision rate the "
    "ranking at all thresholds: by chance the first is 50, and the second the share of abuse."
)


def transfer_tables(results: Results) -> Iterator[ReportTable]:
    scored = results.with_f1(results.zero_shot)
    plain = [cell for cell in scored if cell.system.mlm == "none"]
    if in_training_language := [cell for cell in plain if cell.in_training_language]:
        languages = {cell.test.language for cell in in_training_language}
        names = [*dict.fromkeys(results.name(cell.system) for cell in in_training_language)]
        in_training_language.sort(key=lambda cell: names.index(results.name(cell.system)))
        where = "in English" if languages == {"en"} else "in the language of training"

        def trained_on(cell: ResultCell) -> str:
            if len(cell.learnt.languages) > 1:
                return f"{_train(cell)} (tested in {_language(cell)})"
            return _train(cell)

        yield _table(
            results,
            "domains",
            f"Domain by domain, {where}",
            in_training_language,
            {"model": lambda cell: results.name(cell.system), "trained on": trained_on},
        )
    by_model: dict[str, list[ResultCell]] = {}
    for cell in scored:
        if isinstance(cell.system, Group):
            by_model.setdefault(results.name(cell.system), []).append(cell)
    for model, cells in by_model.items():
        yield from _language_tables(results, model, [c for c in cells if c.system.mlm == "none"])
        yield from _mlm_tables(results, model, cells)
        yield _every_metric(results, model, cells)


def _language_tables(
    results: Results, model: str, cells: list[ResultCell]
) -> Iterator[ReportTable]:
    if all(cell.in_training_language for cell in cells):
        return
    set_up = [cell for cell in cells if _set_up(cell)]
    # Two training sets that both hold a domain would meet in one place.
    if set_up and len({(_set_up(cell), cell.test) for cell in set_up}) == len(set_up):
        yield _table(
            results,
            f"languages-{in_file_name(model)}",
            f"Language by domain: {model}",
            sorted(set_up, key=lambda cell: _set_up(cell) != "SAME"),
            {"set-up": _set_up, "language": _language},
            notes=["SAME is trained on the test set's own domain, and ALL on that and others."],
        )
    yield _table(
        results,
        f"cross-{in_file_name(model)}",
        f"Across domains and languages: {model}",
        cells,
        {"trained on": _train, "language": _language},
    )


def _mlm_tables(results: Results, model: str, cells: list[ResultCell]) -> Iterator[ReportTable]:
    """Yield the paper's Tables 4 and 5, in which the MLM language is the test language."""
    adapted = list(dict.fromkeys(cell.system.mlm_language for cell in cells if cell.system.parent))
    shown = [
        cell
        for cell in sorted(cells, key=lambda cell: _VARIANTS.index(cell.system.mlm))
        if cell.test.language in adapted and cell.fits_its_mlm
    ]
    without = {(_train(cell), cell.test): cell for cell in shown if cell.system.mlm == "none"}

    def variant(cell: ResultCell) -> str:
        reduced = cell.system.parent and is_reduced(results, cell.system.parent)
        return f"{cell.system.mlm} (reduced)" if reduced else cell.system.mlm

    def gain(cell: ResultCell) -> str:
        base = without.get((_train(cell), cell.test))
        if base is None or base is cell or not tuned_alike(base, cell):
            return ""
        return signed(
            cell.scores[results.table_metric].value - base.scores[results.table_metric].value
        )

    def notes(cells: list[ResultCell]) -> list[str]:
        runs = dict.fromkeys(cell.system.parent for cell in cells if cell.system.parent)
        return [
            "MLM is further training on unlabelled text: rand on any, filt on text with abusive "
            "words.",
            "A signed number is the gain over none, where both were fine-tuned alike.",
            *corpus_notes(results, runs),
        ]

    # A train set that is neither SAME nor ALL for any test set has no place in Table 5.
    placed = {_train(cell) for cell in shown if _set_up(cell)}
    target = [cell for cell in shown if not cell.in_training_language]
    trains = list(dict.fromkeys(map(_train, cells)))
    source = [cell for cell in shown if cell.in_training_language]
    source.sort(key=lambda cell: trains.index(_train(cell)))
    if source:
        title = f"Intermediate MLM in the language of training (XHate-999's Table 4): {model}"
        rows = {"trained on": _train, "MLM": variant}
        yield _table(
            results, f"mlm-domains-{in_file_name(model)}", title, source, rows, notes(source), gain
        )
    if target := [cell for cell in target if _set_up(cell) or _train(cell) not in placed]:
        title = f"Intermediate MLM in the target language (XHate-999's Table 5): {model}"

        is_clear = len({(_set_up(c), c.test, c.system.mlm) for c in target}) == len(target)

        def set_up(cell: ResultCell) -> str:
            return (_set_up(cell) if is_clear else "") or _train(cell)

        target.sort(key=lambda c: (set_up(c) != "SAME", set_up(c), adapted.index(_language(c))))
        rows = {"set-up": set_up, "language": _language, "MLM": variant}
        name = f"mlm-languages-{in_file_name(model)}"
        yield _table(results, name, title, target, rows, notes(target), gain)


def _every_metric(results: Results, model: str, cells: list[ResultCell]) -> ReportTable:
    cells = [cell for cell in cells if cell.fits_its_mlm]
    metrics = (*METRICS, AT_RATE) if results.abuse_rate else METRICS
    entries = []
    for cell in cells:
        row = (cell.system.mlm, _train(cell), cell.test.domain, _language(cell))
        entries += [(row, metric, score_entry(results, cell, metric)) for metric in metrics]
    for language, test in _baselines(cells):
        row = (results.trivial_name, "", test.domain, language)
        entries += [
            (row, m, trivial_entry(results, test, m)) for m in metrics if m.startswith("f1")
        ]
    plain = ((row, metric, Entry(entry.main, entry.aside)) for row, metric, entry in entries)
    headings = "MLM", "trained on", "test", "language"
    notes = [_METRICS_NOTE, *legend(results, cells)]
    if results.abuse_rate:
        notes.insert(1, f"{AT_RATE} is the precision at {100 * results.abuse_rate:g}% abuse.")
    name, title = f"metrics-{in_file_name(model)}", f"Every metric: {model}"
    return ReportTable.of(name, title, headings, plain, notes, is_main=False)


def _table(
    results: Results,
    name: str,
    title: str,
    cells: list[ResultCell],
    rows: Mapping[str, Callable[[ResultCell], str]],
    notes: Iterable[str] = (),
    gain: Callable[[ResultCell], str] = lambda cell: "",
) -> ReportTable:
    """Build a table with test domains across, `rows` down, and the trivial answer at the foot."""
    entries = []
    for cell in cells:
        labels = tuple(label(cell) for label in rows.values())
        entry = score_entry(results, cell, results.table_metric, gain(cell))
        entries.append((labels, cell.test.domain, entry))
    for language, test in _baselines(cells):
        labels = (results.table_trivial, language, *[""] * (len(rows) - 2))
        entries.append((labels, test.domain, trivial_entry(results, test, results.table_metric)))
    return ReportTable.of(name, title, tuple(rows), entries, [*notes, *legend(results, cells)])


def _baselines(cells: list[ResultCell]) -> list[tuple[str, TestSet]]:
    """Return the test sets for the trivial rows: one per domain, or all if labels differ."""
    tests = list(dict.fromkeys(cell.test for cell in cells))
    originals = {test.original_set or test: test for test in tests}
    if len(originals) == len({test.domain for test in tests}):
        return [("", test) for test in originals.values()]
    return [(test.language, test) for test in tests]


def _set_up(cell: ResultCell) -> str:
    train = cell.system.train
    if cell.in_domain and not train.for_its_language:
        return "SAME" if len(train.domains) == 1 else "ALL"
    return ""


def _train(cell: ResultCell) -> str:
    return cell.system.train.name


def _language(cell: ResultCell) -> str:
    return cell.test.language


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
        if kept:
            notes += results.folder.record(corpus).warnings
        if not models[run.model.name].has_mlm_head:
            notes.append(
                "The model has no pretrained MLM head: rand and filt show the mechanics only."
            )
    return list(dict.fromkeys(notes))


def _kept(results: Results, run: Mlm) -> int | None:
    finished = results.folder.of(run.parent).exists()
    facts = results.folder.record(run.parent).corpus if finished else None
    return facts.kept if facts else None
