"""Tables of what is lost to a language and to a domain, and of what filtering gains."""

from collections.abc import Iterator

from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import HOW_TO_GET_A_VERDICT, Comparison, Comparisons
from xhate_ray.report.statistics.significance import cut_p
from xhate_ray.report.tables.entries import ONE_SEED, explained, margin
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.words import plural, signed


def difference_tables(results: Results, comparisons: Comparisons) -> Iterator[ReportTable]:
    if comparisons.systems:
        yield _against_rivals(results, comparisons.systems)
    if comparisons.languages:
        title = "Each translation's score less that on the original texts"
        yield _tested(results, "language-loss", title, comparisons.languages)
    if comparisons.filtering:
        title = "Is filt better than rand? Its lead"
        yield _tested(results, "filt-against-rand", title, comparisons.filtering)
    if comparisons.languages and (split := _split_losses(results)).rows:
        yield split


def tested_entry(one: Comparison) -> Entry:
    p = "p<0.001" if one.p_corrected < 0.001 else f"p={cut_p(one.p_corrected, 3):.3f}"
    aside = [margin(one.difference, one.covers_seeds), p if one.allows_verdict else ""]
    mark = "!" if one.is_clear else ""
    return Entry(signed(one.difference.value) + mark, " ".join(filter(None, aside)))


def notes_on_tests(family: list[Comparison]) -> list[str]:
    notes = []
    if any(one.allows_verdict for one in family):
        notes.append(
            "A paired test over test texts and seeds. p is corrected by Holm's method for "
            f"{plural(len(family), 'comparison')}, and ! marks p<0.05; ± is not corrected."
        )
    if not all(one.allows_verdict for one in family):
        notes.append(f"A difference without p speaks of these models alone. {HOW_TO_GET_A_VERDICT}")
    return notes + explained("" if all(one.covers_seeds for one in family) else ONE_SEED)


def _tested(results: Results, name: str, title: str, family: list[Comparison]) -> ReportTable:
    entries = []
    for one in family:
        system, test = one.cell.system, one.cell.test
        row = results.name(system), system.train.name, system.mlm, test.language
        entries.append((row, test.domain, tested_entry(one)))
    entries.sort(key=lambda entry: entry[0][:2])
    headings = "model", "trained on", "MLM", "language"
    return ReportTable.of(name, title, headings, entries, notes_on_tests(family), is_main=False)


def _against_rivals(results: Results, family: list[Comparison]) -> ReportTable:
    entries = []
    for one in family:
        names = (results.full_name(cell.system) for cell in (one.cell, one.rival))
        entries.append(((one.cell.test.domain, *names), one.cell.test.language, tested_entry(one)))
    entries.sort(key=lambda entry: entry[0])
    notes = [*notes_on_tests(family), "`xhate compare` sets any two against each other."]
    title = "The lead of the best set-up on dev over its rivals"
    return ReportTable.of("rivals", title, ("test", "best", "rival"), entries, notes, is_main=False)


def _split_losses(results: Results) -> ReportTable:
    plain = {(results.name(g), g.train.name): g for g in results.plan.groups if not g.parent}
    entries = []
    for cell in results.with_f1(results.zero_shot):
        system, test, model = cell.system, cell.test, results.name(cell.system)
        same = plain.get((model, test.domain))
        if not (same and cell.steps) or system.parent or (same is system and not test.original_set):
            continue
        original = test.original_set or test
        path = results.cell(same, original), results.cell(system, original), cell
        # Trained in another language, a model would have that loss counted as the domain's.
        if all(stage.scores for stage in path) and all(
            stage.in_training_language for stage in path[:2]
        ):
            in_domain, other_domain, both = (
                stage.scores[results.table_metric].value for stage in path
            )
            parts = f"= {signed(other_domain - in_domain)} {signed(both - other_domain)}"
            row = model, system.train.name, test.language
            entries.append((row, test.domain, Entry(signed(both - in_domain), parts)))
    note = (
        "Against the model trained on the test set's own domain and tested on the original texts. "
        "The domain part changes the training set, and the language part then translates the texts."
    )
    title = "Each loss, as its domain part and its language part"
    headings = "model", "trained on", "language"
    return ReportTable.of("loss-parts", title, headings, entries, [note], is_main=False)
