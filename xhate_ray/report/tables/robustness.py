"""The table of `xhate check`, which a model's card has too."""

from collections.abc import Mapping

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.robustness import Effect
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.words import number

_COLUMNS = "% of abuse found", "% still found", "% of harmless flagged", "% newly flagged"


def robustness_table(
    effects: Mapping[str, Effect], posts: LabelledTexts, source: str
) -> ReportTable:
    entries = [
        ((change,), column, Entry(number(value)))
        for change, effect in effects.items()
        for column, value in zip(_COLUMNS, effect, strict=True)
    ]
    notes = [
        f"Each change is made to {posts.labels.count(1):,} abusive and {posts.labels.count(0):,} "
        f"harmless posts of {source}. Still found counts only the abuse that is found as written. "
        "Newly flagged is the share of the harmless posts that only the change gets flagged.",
        "A flag does not count if the answer says that only a quote caused it. In the last row, "
        "the abusive posts are quoted, so every reply is harmless.",
    ]
    return ReportTable.of(
        "robustness", "How it holds up when posts are changed", ("posts",), entries, notes
    )
