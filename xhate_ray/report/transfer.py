"""The paper's transfer tables. SAME is a view here, never a training of its own."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from xhate_ray.data.benchmark import TestSet
from xhate_ray.metrics import METRICS
from xhate_ray.plans import Group
from xhate_ray.report.caveats import corpus_notes, is_reduced
from xhate_ray.report.published import published_score
from xhate_ray.report.results import Cell, Results, Score
from xhate_ray.report.table import (
    ALWAYS_ABUSIVE,
    NOT_YET,
    PROVISIONAL,
    Entry,
    Labels,
    Table,
    number,
)
from xhate_ray.steps import slug

MAIN_METRIC = "f1_abusive"
_VARIANTS = ("none", "rand", "filt")


def transfer_tables(results: Results) -> Iterator[Table]:
    plain = [cell for cell in results.cells if cell.group.mlm == "none"]
    if at_home := [cell for cell in plain if _at_home(cell)]:
        languages = {cell.test.language for cell in at_home}
        where = "in English" if languages == {"en"} else "in the language of training"
        yield _table(
            results,
            "domains",
            f"Domain by domain, {where}",
            at_home,
            {"model": lambda cell: results.short_name(cell.group.model), "trained on": _train},
        )
    for full_name in dict.fromkeys(cell.group.model for cell in results.cells):
        model = results.short_name(full_name)
        cells = [cell for cell in results.cells if cell.group.model == full_name]
        yield from _language_tables(results, model, [c for c in cells if c.group.mlm == "none"])
        yield from _mlm_tables(results, model, cells)
        yield _every_metric(results, model, cells)


def _language_tables(results: Results, model: str, cells: list[Cell]) -> Iterator[Table]:
    if all(map(_at_home, cells)):
        return
    if set_up := [cell for cell in cells if _set_up(cell)]:
        yield _table(
            results,
            f"languages-{slug(model)}",
            f"Language by domain: {model}",
            sorted(set_up, key=lambda cell: _set_up(cell) != "SAME"),
            {"set-up": _set_up, "language": _language},
            notes=["SAME is trained on the test set's own domain, and ALL on all domains joined."],
        )
    yield _table(
        results,
        f"cross-{slug(model)}",
        f"Across domains and languages: {model}",
        cells,
        {"trained on": _train, "language": _language},
    )


def _mlm_tables(results: Results, model: str, cells: list[Cell]) -> Iterator[Table]:
    """The paper's Tables 4 and 5. A cell's MLM language is its test language."""
    adapted = list(dict.fromkeys(cell.group.mlm_language for cell in cells if cell.group.parent))
    shown = [
        cell
        for cell in sorted(cells, key=lambda cell: _VARIANTS.index(cell.group.mlm))
        if cell.test.language in adapted and cell.group.mlm_language in ("", cell.test.language)
    ]
    without = {(_train(cell), cell.test): cell for cell in shown if cell.group.mlm == "none"}

    def variant(cell: Cell) -> str:
        reduced = cell.group.parent and is_reduced(results, cell.group.parent)
        return cell.group.mlm + " (reduced)" * bool(reduced)

    def gain(cell: Cell) -> str:
        base = without.get((_train(cell), cell.test))
        if base is None or base is cell or not base.scores or not _alike(base.group, cell.group):
            return ""
        return f"{cell.scores[MAIN_METRIC].value - base.scores[MAIN_METRIC].value:+.1f}"

    def notes(cells: list[Cell]) -> list[str]:
        runs = dict.fromkeys(cell.group.parent for cell in cells if cell.group.parent)
        return [
            "A signed number is the gain over none, where both were fine-tuned alike.",
            *corpus_notes(results, runs),
        ]

    # A train set that is neither SAME nor ALL for any test set has no place in Table 5.
    placed = {_train(cell) for cell in shown if _set_up(cell)}
    abroad = [cell for cell in shown if not _at_home(cell)]
    trains = list(dict.fromkeys(map(_train, cells)))
    if home := sorted(filter(_at_home, shown), key=lambda cell: trains.index(_train(cell))):
        title = f"Intermediate MLM in the language of training (the paper's Table 4): {model}"
        rows = {"trained on": _train, "MLM": variant}
        yield _table(results, f"mlm-domains-{slug(model)}", title, home, rows, notes(home), gain)
    if abroad := [cell for cell in abroad if _set_up(cell) or _train(cell) not in placed]:
        title = f"Intermediate MLM in the target language (the paper's Table 5): {model}"

        def set_up(cell: Cell) -> str:
            return _set_up(cell) or _train(cell)

        abroad.sort(key=lambda c: (set_up(c) != "SAME", set_up(c), adapted.index(_language(c))))
        rows = {"set-up": set_up, "language": _language, "MLM": variant}
        name = f"mlm-languages-{slug(model)}"
        yield _table(results, name, title, abroad, rows, notes(abroad), gain)


def _every_metric(results: Results, model: str, cells: list[Cell]) -> Table:
    cells = [cell for cell in cells if cell.group.mlm_language in ("", cell.test.language)]
    entries = [
        ((cell.group.mlm, _train(cell), cell.test.domain, _language(cell)), metric, entry)
        for cell in cells
        for metric in METRICS
        for entry in [_entry(results, cell, metric)]
    ]
    for language, test in _baselines(cells):
        row = (ALWAYS_ABUSIVE, "", test.domain, language)
        scores = results.always_abusive(test)
        entries += [(row, m, Entry(number(scores[m].value), _margin(scores[m]))) for m in METRICS]
    plain = ((row, metric, Entry(entry.main, entry.aside)) for row, metric, entry in entries)
    headings = "MLM", "trained on", "test", "language"
    name, title = f"metrics-{slug(model)}", f"Every metric: {model}"
    return Table.of(name, title, headings, plain, _legend(cells), on_terminal=False)


def _table(
    results: Results,
    name: str,
    title: str,
    cells: list[Cell],
    rows: Mapping[str, Callable[[Cell], str]],
    notes: Iterable[str] = (),
    gain: Callable[[Cell], str] = lambda cell: "",
) -> Table:
    """Test domains across, the given labels down, and "always abusive" at the foot."""
    entries = []
    for cell in cells:
        labels = tuple(label(cell) for label in rows.values())
        entries.append((labels, cell.test.domain, _entry(results, cell, MAIN_METRIC, gain)))
    for language, test in _baselines(cells):
        score = results.always_abusive(test)[MAIN_METRIC]
        labels = (ALWAYS_ABUSIVE, language, *[""] * (len(rows) - 2))
        entries.append((labels, test.domain, Entry(number(score.value), _margin(score), lead=0)))
    return Table.of(name, title, tuple(rows), entries, [*notes, *_legend(cells)])


def _baselines(cells: list[Cell]) -> list[tuple[str, TestSet]]:
    """One for each domain; for each language too, where their labels differ."""
    tests = list(dict.fromkeys(cell.test for cell in cells))
    originals = {test.twin or test: test for test in tests}
    if len(originals) == len({test.domain for test in tests}):
        return [("", test) for test in originals.values()]
    return [(test.language, test) for test in tests]


def _entry(
    results: Results, cell: Cell, metric: str, gain: Callable[[Cell], str] = lambda cell: ""
) -> Entry:
    published = published_score(cell.group, cell.test, metric)
    paper = f"({published:.1f})" if published is not None else ""
    if not cell.scores:
        return Entry(NOT_YET, paper)
    score = cell.scores[metric]
    return Entry(
        number(score.value) + PROVISIONAL * (not cell.complete),
        " ".join(filter(None, [_margin(score), gain(cell), paper])),
        lead=score.value - results.always_abusive(cell.test)[metric].value,
    )


def _margin(score: Score) -> str:
    return f"±{number((score.high - score.low) / 2)}"


def _legend(cells: list[Cell]) -> Labels:
    notes = {
        "In brackets: the published score.": any(
            published_score(cell.group, cell.test, MAIN_METRIC) for cell in cells
        ),
        f"Marked {PROVISIONAL}: provisional, since some of its trials are missing.": any(
            cell.scores and not cell.complete for cell in cells
        ),
        f"{NOT_YET}: no result yet.": any(not cell.scores for cell in cells),
    }
    return tuple(note for note, applies in notes.items() if applies)


def _alike(one: Group, other: Group) -> bool:
    """Two runs of one folder may have used other grids, seeds or stopping rules."""
    trials = [[replace(step, parent=None) for step in group.finetunes] for group in (one, other)]
    return trials[0] == trials[1]


def _set_up(cell: Cell) -> str:
    train = cell.group.train
    if train.name == cell.test.domain:
        return "SAME"
    joins_domain = f"{cell.test.domain}.train" in train.train_parts
    return "ALL" if joins_domain and len(train.train_parts) > 1 else ""


def _at_home(cell: Cell) -> bool:
    return cell.test.language == cell.group.train.language


def _train(cell: Cell) -> str:
    return cell.group.train.name


def _language(cell: Cell) -> str:
    return cell.test.language
