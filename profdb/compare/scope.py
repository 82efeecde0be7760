"""What some runs can be compared on: which metric, which side, and whether per step."""

from typing import NamedTuple

from profdb.compare.metrics import MEMORY, TIME, TIME_SHARE, Metric, metric_named
from profdb.compare.samples import Item, Sample, Samples
from profdb.model.errors import ProfdbError
from profdb.query.session import Session


class Compared(NamedTuple):
    metric: Metric
    side: str
    per_step: bool
    items: list[Item]
    samples: dict[str, Sample]

    @property
    def description(self) -> str:
        what = "self time" if self.metric == TIME else self.metric.name
        owner = "device" if self.side == "device" else "host"
        if self.per_step:
            return f"Compares {what} on the {self.side} side, per step and {owner}."
        return f"Compares totals of {what} on the {self.side} side, per {owner}: a step count is unknown."


def side_and_per_step(session: Session) -> tuple[str, bool]:
    summaries = [record.summary for record in session.records.values()]
    side = "host" if any(summary.side == "host" for summary in summaries) else "device"
    return side, all(summary.steps for summary in summaries)


def load(session: Session, metric_name: str | None, by_layer: bool = True) -> Compared:
    """All the session's runs. Without a metric, the first that they all have."""
    summaries = [record.summary for record in session.records.values()]
    side, per_step = side_and_per_step(session)
    metrics = [metric_named(metric_name)] if metric_name else [TIME, MEMORY]
    if TIME in metrics:
        metrics.insert(1, TIME_SHARE)
    lacking, some_are_timed = [], False
    for metric in metrics:
        # With one run timed and another not, comparing memory would answer another question.
        if metric == MEMORY and some_are_timed:
            break
        samples = Samples(session, metric, dict.fromkeys(session.records, side), per_step, by_layer)
        found = {sample.run: sample for sample in samples if sample.amounts.any()}
        if len(found) == len(session.records):
            return Compared(metric, side, per_step, samples.items, found)
        lacking.append(next(run for run in session.records if run not in found))
        some_are_timed |= metric == TIME and bool(found)
    where = f" on the {side} side" if len({summary.side for summary in summaries} - {None}) > 1 else ""
    raise ProfdbError(
        f"Run {lacking[0]} has no {metrics[0].name} by op{where} to compare. {metrics[0].advice}"
    )
