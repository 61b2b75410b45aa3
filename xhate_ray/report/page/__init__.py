"""The report's two pages. Each loads nothing, and runs no script but its own."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from xhate_ray.report.contents import Report
from xhate_ray.report.figures import charts
from xhate_ray.report.figures.heat_map import colours
from xhate_ray.report.page import error_browser, meanings
from xhate_ray.report.page.provenance import provenance
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.overview import SHORT_NAMES, percent, rows_by_language
from xhate_ray.report.tables.table import ReportTable
from xhate_ray.scoring.metrics import METRIC_NAMES
from xhate_ray.steps import slug

_WIDTHS, _REM_A_CHARACTER, _REM_A_COLUMN = (22, 32, 46, 999), 0.58, 0.9
_HERE = Path(__file__).parent


def _width_class(table: ReportTable) -> int:
    """Return the smallest of the stylesheet's widths, in rem, at which no word has to break."""
    lines = [[*table.headings, *table.columns], *table.lines()]
    longest = [
        max(len(word) for cell in cells for word in re.split(r"(?<=[ -])", cell))
        for cells in zip(*lines, strict=True)
    ]
    # A long name may break anywhere, but not into a column of letters.
    needed = sum(_REM_A_CHARACTER * min(length, 24) + _REM_A_COLUMN for length in longest)
    return next((width for width in _WIDTHS if needed <= width), _WIDTHS[-1])


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def _filled(stem: str, results: Results, /, **values: Any) -> str:
    """Fill in a template, with the stylesheet and with the script of the same name."""
    style, script = ((_HERE / x).read_text(encoding="utf-8") for x in ("page.css", f"{stem}.js"))
    template = _environment().get_template(f"{stem}.html")
    return template.render(
        name=results.sweep.experiment["name"],
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )


def render(results: Results, report: Report, errors_page: str | None) -> str:
    """Return the page that people send on. It holds no texts, and may link to one that does."""
    languages = rows_by_language(results)
    rows = [row for own in languages.values() for row in own]
    return _filled(
        "page",
        results,
        said=report,
        languages=languages,
        metric=SHORT_NAMES[results.metric],
        marks=meanings.mark_meanings(report.tables, rows),
        domains=meanings.domain_meanings(results),
        percent=percent,
        sections=report.sections,
        colours=colours,
        slug=slug,
        width_class=_width_class,
        published=charts.against_published(results),
        curves=list(charts.training_curves(results)),
        by_shots=list(charts.scores_by_shots(results)),
        trade_offs=list(charts.precision_and_recall(results)),
        trivial=results.trivial_name,
        table_metric=METRIC_NAMES[results.table_metric],
        table_trivial=results.table_trivial,
        abuse_rate=results.abuse_rate,
        provenance=provenance(results),
        errors_page=errors_page,
    )


def render_errors(results: Results) -> str | None:
    """Return the error browser's page, or None if no system has answered yet."""
    browser = error_browser.content(results)
    return _filled("page.errors", results, browser=browser) if browser["sets"] else None


def is_errors_page(content: bytes) -> bool:
    return b'id="browser"' in content
