"""The report as one page, which loads nothing and runs no script but its own."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2

from xhate_ray.report.heat_map import colours
from xhate_ray.report.html import charts, error_browser
from xhate_ray.report.html.provenance import provenance
from xhate_ray.report.results import Results
from xhate_ray.report.table import ReportTable

_HERE = Path(__file__).parent
# Every "<" of a name or a text is escaped, so none can open or close this. A cut page just ends.
_BROWSER = re.compile(rb'<details id="browser".*?(?=<h2 id="made">|\Z)', re.DOTALL)


def without_texts(page: bytes) -> bytes:
    """Without the error browser, which alone holds any. The first release's pages too."""
    return _BROWSER.sub(b"", page)


def page(
    results: Results,
    findings: list[str],
    notes: list[str],
    sections: dict[str, list[ReportTable]],
    with_texts: bool,
) -> str:
    style, script, template = (
        (_HERE / f"page.{kind}").read_text(encoding="utf-8") for kind in ("css", "js", "html")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.from_string(template).render(
        name=results.sweep.experiment["name"],
        findings=findings,
        notes=notes,
        sections=sections,
        colours=colours,
        published=charts.against_published(results),
        curves=list(charts.learning_curves(results)),
        provenance=provenance(results),
        browser=error_browser.content(results) if with_texts else None,
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
