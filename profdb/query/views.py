"""The views in `sql/`, with the documentation that their opening comments hold."""

import re
from functools import cache
from typing import NamedTuple

from profdb.model.schema import COLUMNS
from profdb.query.sql_files import header_lines, sql_files

_COLUMN_COMMENT = re.compile(r"  (\w+): (.+)")
# Each comes after those that it reads. Findings take a few rows each from a large one, so that is not kept.
_SHARED_BY_FINDINGS = (
    *("devices", "_breakdowns", "_step_weights", "step_breakdown", "step_means", "_run_means", "idle_steps"),
    *("_idle_places", "host_syncs", "critical_path", "_path_work", "_pipeline_stages"),
    *("_matched_collectives", "_bubbles", "_rank_extras", "stragglers", "_awaited_ranks"),
    *("_jobs", "_window_steps", "job_times"),
)
_LARGE = ("critical_path",)


class View(NamedTuple):
    name: str
    sql: str

    @property
    def description(self) -> str:
        return " ".join(line for line in header_lines(self.sql) if not _COLUMN_COMMENT.match(line))

    def meaning(self, column: str) -> str | None:
        """The view's own comment on a column, else that of the stored column with this name."""
        for line in header_lines(self.sql):
            if (comment := _COLUMN_COMMENT.match(line)) and comment[1] == column:
                return comment[2]
        return COLUMNS[column].meaning if column in COLUMNS else None


@cache
def all_views() -> dict[str, View]:
    views = _texts("sql")
    views["_all_findings"] = _all_findings(views)
    return {name: View(name, sql) for name, sql in views.items()}


def _all_findings(views: dict[str, str]) -> str:
    """Each file of `sql/findings` is a kind. The views that several of them read are worked out once.

    A kind may give a `source_line`, and the `step_ps` that its saving is a part of if that is no profiled step.
    """
    shared = ",\n".join(
        f"{name} as {'not ' * (name in _LARGE)}materialized (\n{views[name]})" for name in _SHARED_BY_FINDINGS
    )
    kinds = "\nunion all by name\n".join(
        f"select '{kind}' as kind, * replace (saving_ps::double as saving_ps) from (\n{sql})"
        for kind, sql in _texts("sql/findings").items()
    )
    return (
        f"with {shared}\nselect kinds.*, coalesce(step_ps, duration_ps) as duration_ps\n"
        f"from ({kinds}) as kinds left join _run_means using (run)"
    )


@cache
def macros() -> dict[str, str]:
    """Each one's parameters and body."""
    return _texts("sql/macros")


def _texts(folder: str) -> dict[str, str]:
    return {name: path.read_text("utf-8") for name, path in sql_files(folder).items()}


def public_views() -> dict[str, View]:
    return {name: view for name, view in all_views().items() if not name.startswith("_")}
