"""What a report holds, whatever shows it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xhate_ray.report.prose.summary import Summary
from xhate_ray.report.tables.table import ReportTable


@dataclass(frozen=True)
class Report:
    folder: Path
    summary: Summary
    urgent: list[str]
    findings: list[str]
    notes: list[str]
    overview: ReportTable
    sections: dict[str, list[ReportTable]]
    scores: list[dict[str, Any]]
    kept: list[Path] = field(default_factory=list)
    """Files of the earlier report that a person had changed, under their new names."""

    @property
    def tables(self) -> list[ReportTable]:
        return [table for tables in self.sections.values() for table in tables]

    @property
    def matrices(self) -> list[ReportTable]:
        return [table for table in self.tables if table.is_matrix]

    @property
    def notices(self) -> list[str]:
        return [f"A file that you had changed is kept as {path}." for path in self.kept]
