"""Tables of what is lost to a language and to a domain, and of what filtering gains."""

from collections.abc import Iterator

from xhate_ray.report.comparisons import Comparison, Comparisons
from xhate_ray.report.one_class import with_f1
from xhate_ray.report.results import Results
from xhate_ray.report.table import Entry, ReportTable, number, signed


def difference_tables(results: Results, comparisons: Comparisons) -> Iterator[ReportTable]:
    if comparisons.languages:
        title = "What each language loses against the original texts"
        yield _tested(results, "language-loss", title, comparisons.languages)
    if comparisons.filtering:
        title = "Is filt better than rand? Its lead"
        yield _tested(results, "filt-against-rand", title, comparisons.filtering)
    if (split := _split_losses(results)).rows:
        yield split


def _tested(results: Results, name: str, title: str, family: list[Comparison]) -> ReportTable:
    entries = []
    for one in family:
        system, test, p = one.cell.system, one.cell.test, one.p_corrected
        aside = f"±{number((one.high - one.low) / 2)} {'p<0.001' if p < 0.001 else f'p={p:.3f}'}"
        row = results.name(system), system.train.name, system.mlm, test.language
        mark = "!" if one.is_clear else ""
        entries.append((row, test.domain, Entry(signed(one.difference) + mark, aside)))
    note = (
        "A paired bootstrap test over test texts. p is corrected by Holm's method for this "
        f"table's {len(family):,} comparisons, and ! marks p<0.05; ± is not corrected. "
        "It speaks of these trained models: other seeds may differ."
    )
    entries.sort(key=lambda entry: entry[0][:2])
    headings = "model", "trained on", "MLM", "language"
    return ReportTable.of(name, title, headings, entries, [note], on_terminal=False)


def _split_losses(results: Results) -> ReportTable:
    plain = {(results.name(g), g.train.name): g for g in results.plan.groups if not g.parent}
    entries = []
    for cell in with_f1(results, results.cells):
        system, test, model = cell.system, cell.test, results.name(cell.system)
        same = plain.get((model, test.domain))
        if not (same and cell.steps) or system.parent or (same is system and not test.original_set):
            continue
        original = test.original_set or test
        path = results.cell(same, original), results.cell(system, original), cell
        # Trained in another language, a model would have that loss counted as the domain's.
        if all(stage.scores for stage in path) and all(stage.at_home for stage in path[:2]):
            home, other_domain, both = (stage.scores[results.metric].value for stage in path)
            parts = f"= {signed(other_domain - home)} {signed(both - other_domain)}"
            row = model, system.train.name, test.language
            entries.append((row, test.domain, Entry(signed(both - home), parts)))
    note = (
        "Against the model trained on the test set's own domain and tested on the original texts. "
        "The domain part changes the training set, and the language part then translates the texts."
    )
    title = "Each loss, as its domain part and its language part"
    headings = "model", "trained on", "language"
    return ReportTable.of("loss-parts", title, headings, entries, [note], on_terminal=False)
