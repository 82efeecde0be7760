"""The figures of a whole run that `trend` follows, `check` judges and budgets limit."""

from typing import NamedTuple

from profdb.model.units import unit_of_column
from profdb.query.session import Session


class RunMetric(NamedTuple):
    column: str
    sql: str
    # How to capture it.
    advice: str
    is_more_better: bool = False

    @property
    def unit(self) -> str:
        return unit_of_column(self.column)

    def by_run(self, session: Session) -> dict[str, float]:
        return {run: value for run, value in session.rows(self.sql) if value is not None}


_BREAKDOWN_ADVICE = "It takes a timeline. If version 0.1 stored the run, ingest it again."
_SERVING_ADVICE = "It takes the step markers of an inference server, as docs/serving.md shows."
_BATCH_ADVICE = "Mark steps, and tag the run with global_batch_size and seq_len, or record shapes."
RUN_METRICS = {
    "step_time": RunMetric(
        "step_time_ps",
        "select run, step_time_ps from runs",
        "Mark steps as docs/capturing.md shows, or try --metric time.",
    ),
    "unprofiled_step_time": RunMetric(
        "unprofiled_step_ps",
        "select run, unprofiled_step_ps from job_times",
        "It takes a job that `profdb record` lets run on after its profiled steps.",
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
        is_more_better=True,
    ),
    "busy": RunMetric(
        "busy_fraction",
        "select run, sum(busy_ps) / nullif(sum(span_ps), 0) from stored.device_time group by run",
        "It needs a capture of an accelerator.",
        is_more_better=True,
    ),
    "input_wait": RunMetric(
        "input_wait_ps", "select run, input_wait_ps from input_waits", "Annotate the fetch as load_batch."
    ),
    "idle": RunMetric(
        "idle_ps", "select run, avg(idle_ps)::bigint from step_means group by run", _BREAKDOWN_ADVICE
    ),
    "exposed_communication": RunMetric(
        "exposed_communication_ps",
        "select run, avg(exposed_communication_ps)::bigint from step_means group by run",
        _BREAKDOWN_ADVICE,
    ),
    "samples_per_s": RunMetric(
        "samples_per_s", "select run, samples_per_s from throughput", _BATCH_ADVICE, True
    ),
    "tokens_per_s": RunMetric(
        "tokens_per_s", "select run, tokens_per_s from throughput", _BATCH_ADVICE, True
    ),
    "decode_time": RunMetric(
        "decode_time_ps",
        "select run, avg(duration_ps)::bigint from serving_steps where kind = 'decode' group by run",
        _SERVING_ADVICE,
    ),
    "prefill_tokens_per_s": RunMetric(
        "prefill_tokens_per_s",
        "select run, sum(prefill_tokens) * 1e12 / sum(duration_ps) from serving_steps where prefill_tokens > 0 "
        "group by run",
        _SERVING_ADVICE,
        is_more_better=True,
    ),
    "mfu": RunMetric(
        "model_flops_utilization",
        "select run, model_flops_utilization from throughput",
        "It needs steps, the ops' flops (record_shapes=True in PyTorch) and the device's peak. "
        "For a CPU or an unknown device, add that to the store's peaks.csv.",
        is_more_better=True,
    ),
}
_OTHER_NAMES = {"throughput": "samples_per_s", "samples": "samples_per_s", "tokens": "tokens_per_s"}


def run_metric_name(given: str) -> str:
    """A figure also goes by its column's name, and with hyphens."""
    name = given.replace("-", "_").replace("_per_second", "_per_s")
    by_column = (own for own, metric in RUN_METRICS.items() if metric.column == name)
    return next(by_column, _OTHER_NAMES.get(name, name))
