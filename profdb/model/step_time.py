"""Step time: the mean length of a run's counted steps, first on each device and then over its devices.

A step lasts until the next one starts, since the time between steps is lost to the job too. A server's step ends
with its own work, since the server may then wait for requests. The view `step_means` splits the mean into its parts.
"""

from collections import defaultdict
from statistics import fmean, quantiles
from typing import TYPE_CHECKING, Any, NamedTuple

from profdb.model.serving import MIXED, PREFILL

if TYPE_CHECKING:
    import pyarrow as pa

# The `marked_by` of the steps that an inference server states.
SERVER = "server"
# A first step often compiles, tunes kernels or fills caches. It is warm-up if it takes this many times as long
# as three quarters of the others do, among enough steps to tell.
WARM_UP_FACTOR, STEPS_TO_TELL_WARM_UP = 1.5, 3


class StepFigures(NamedTuple):
    step_time_ps: int | None
    warm_up_steps: list[int]


class _Step(NamedTuple):
    number: int
    kind: str | None
    length_ps: int
    is_whole: bool


def is_last_whole(steps: int, side: str, marked_by: str | None) -> bool:
    """A mark on the host holds the wait for its own input. Any other last step lacks the wait for the next."""
    return steps == 1 or marked_by == SERVER or (side == "host" and marked_by in ("marker", "optimizer"))


def step_figures(steps: "pa.Table") -> StepFigures:
    """From a run's stored `steps`. Where it has an accelerator's, the host's are left out."""
    rows = steps.to_pylist()
    side = min((row["side"] for row in rows), default="host")
    rows_of_capture = defaultdict(list)
    for row in rows:
        if row["side"] == side and row["duration_ps"] is not None:
            rows_of_capture[row["host"], row["device"], row["source"]].append(row)
    captures = {capture: _in_order(its) for capture, its in rows_of_capture.items()}

    warm_up = {its[0].number for its in captures.values() if _starts_with_warm_up(its)}
    # Ranks wait for each other, so all leave out the same steps, unless one would have none left.
    warm_up -= {its[0].number for its in captures.values() if not _counted(its, warm_up)}
    by_device: dict[tuple[str, str], list[int]] = defaultdict(list)
    for (host, device, _), its in captures.items():
        by_device[host, device] += _counted(its, warm_up)
    mean_ps = round(fmean(map(fmean, by_device.values()))) if by_device else None
    return StepFigures(mean_ps, sorted(warm_up))


def _in_order(rows: list[dict[str, Any]]) -> list[_Step]:
    rows = sorted(rows, key=lambda row: (row["start_ps"] or 0, row["step"]))
    steps = [_Step(row["step"], row.get("kind"), _length_ps(row), True) for row in rows]
    last = rows[-1]
    # A summary states the length of each step, and no start.
    if last["start_ps"] is not None:
        steps[-1] = steps[-1]._replace(is_whole=is_last_whole(len(rows), last["side"], last["marked_by"]))
    return steps


def _length_ps(row: dict[str, Any]) -> int:
    period_ps: int = row["duration_ps"] if row["period_ps"] is None else row["period_ps"]
    return min(period_ps, row["duration_ps"]) if row["marked_by"] == SERVER else period_ps


def _counted(steps: list[_Step], warm_up: set[int]) -> list[int]:
    return [step.length_ps for step in steps if step.is_whole and step.number not in warm_up]


def _starts_with_warm_up(steps: list[_Step]) -> bool:
    first = steps[0]
    others_ps = [step.length_ps for step in steps[1:] if step.kind == first.kind]
    # A prompt takes as long as it is.
    if len(others_ps) + 1 < STEPS_TO_TELL_WARM_UP or first.kind in (PREFILL, MIXED):
        return False
    _, _, upper_quartile = quantiles(others_ps, method="inclusive")
    return first.length_ps > WARM_UP_FACTOR * upper_quartile
