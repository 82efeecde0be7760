"""The figures of a whole run that `trend` follows and budgets limit."""

from typing import NamedTuple

from profdb.query.session import Session


class RunMetric(NamedTuple):
    column: str
    sql: str
    # How to capture it.
    advice: str

    def by_run(self, session: Session) -> dict[str, float]:
        return {run: value for run, value in session.query(self.sql).rows if value is not None}


RUN_METRICS = {
    "step_time": RunMetric(
        "step_time_ps",
        "select run, step_time_ps from runs",
        "Mark steps as docs/capturing.md shows, or try --metric time.",
    ),
    "peak_memory": RunMetric(
        "peak_bytes",
        "select run, peak_bytes from _run_peaks",
        "Use profile_memory=True, a memory snapshot or an XSpace, or try --metric memory.",
    ),
    "utilization": RunMetric(
        "flops_utilization",
        "select run, weighted_avg(flops_utilization, coalesce(span_ps, 1)) from utilization group by run",
        "It needs an accelerator, its peak and the ops' flops. Try --metric busy.",
    ),
    "busy": RunMetric(
        "busy_fraction",
        "select run, sum(busy_ps) / nullif(sum(span_ps), 0) from stored.device_time group by run",
        "It needs a capture of an accelerator.",
    ),
    "input_wait": RunMetric(
        "input_wait_ps", "select run, input_wait_ps from input_waits", "Annotate the fetch as load_batch."
    ),
}
