"""What can be compared, and the words and units for it."""

from collections.abc import Callable
from typing import NamedTuple

from profdb.model.errors import unknown
from profdb.model.units import flops_text, percent_text, size_text, time_text


class Metric(NamedTuple):
    name: str
    # What `trend` calls it.
    column: str
    # Ends the names of result columns.
    unit: str
    text: Callable[[float], str]
    grown: str
    shrunk: str
    # How to capture it.
    advice: str

    def number(self, amount: float) -> float:
        return round(amount) if self.unit in ("ps", "bytes") else float(amount)


TIME = Metric(
    "time",
    "time_ps",
    "ps",
    time_text,
    "slower",
    "faster",
    "For an allocation log, add its nodetime files.",
)
MEMORY = Metric(
    "memory",
    "requested_bytes",
    "bytes",
    size_text,
    "bigger",
    "smaller",
    "In PyTorch, use profile_memory=True.",
)
FLOPS = Metric(
    "flops", "flops", "flops", flops_text, "bigger", "smaller", "In PyTorch, use record_shapes=True."
)
# Old op_profiles have no times, only each op's part of the whole.
TIME_SHARE = Metric("share of time", "time_share", "share", percent_text, "slower", "faster", "")

METRICS = {metric.name: metric for metric in (TIME, MEMORY, FLOPS)}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    return METRICS[name]
