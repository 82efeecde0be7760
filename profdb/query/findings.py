"""The SQL that gathers the findings of every kind. Each file of `sql/findings` is one kind."""

import re
from collections.abc import Container
from functools import cache

from profdb.query.sql_files import sql_texts, words_of_own_sql

ALL_FINDINGS = "_all_findings"
# Views that several kinds read, and so are worked out once. Each comes after those that it reads.
_SHARED = (
    *("devices", "_breakdowns", "_step_weights", "step_breakdown", "step_means", "_run_means", "idle_steps"),
    *("_idle_places", "host_syncs", "critical_path", "_path_work", "_pipeline_stages"),
    *("_matched_collectives", "_bubbles", "_rank_extras", "stragglers", "_awaited_ranks"),
    *("_jobs", "_window_steps", "job_times"),
)
# Findings take a few rows each from these, so they are not kept in memory.
_LARGE = ("critical_path",)
# These take long to plan, and are about waits in collectives. Each stand-in has the columns that other kinds read.
_WITHOUT_COLLECTIVES = {
    "_bubbles": "select run, host, device, 0 as other_communication_ps from step_means where false",
    "_awaited_ranks": "select *, cause as activity from _idle_places where false",
}
# The stored table without which a kind finds nothing.
_NEEDS = re.compile(r"^-- needs: (\w+)$", re.MULTILINE)
# A kind may give a line, and the step that its saving is a part of if that is no profiled step.
_OPTIONAL_COLUMNS = "select null::varchar as source_line, null::bigint as step_ps where false"


def findings_sql(tables: Container[str]) -> str:
    """For runs that have only these stored tables. Planning a kind takes longer than running it."""
    kinds = [
        kind
        for kind, sql in sql_texts("sql/findings").items()
        if all(table in tables for table in _NEEDS.findall(sql))
    ]
    return _sql_of(tuple(kinds), "collectives" in tables)


@cache
def _sql_of(kinds: tuple[str, ...], has_collectives: bool) -> str:
    views = sql_texts("sql") | ({} if has_collectives else _WITHOUT_COLLECTIVES)
    files = sql_texts("sql/findings")
    selects = [
        f"select '{kind}' as kind, * replace (saving_ps::double as saving_ps) from (\n{files[kind]})"
        for kind in kinds
    ]
    union = "\nunion all by name\n".join([*selects, _OPTIONAL_COLUMNS])
    named, shared = set(words_of_own_sql(union)), []
    for name in reversed(_SHARED):
        if name in named:
            named.update(words_of_own_sql(views[name]))
            shared.append(f"{name} as {'not ' * (name in _LARGE)}materialized (\n{views[name]})")
    with_list = ",\n".join(reversed(shared))
    return (
        f"with {with_list}\nselect kinds.*, coalesce(step_ps, duration_ps) as duration_ps\n"
        f"from ({union}) as kinds left join _run_means using (run)"
    )
