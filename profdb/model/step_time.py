"""Step time: the mean length of a run's counted steps, first on each device and then over its devices.

A step lasts until the next one starts, since the time between steps is lost to the job too.
The view `step_means` splits the same mean into its parts.
"""

from collections import defaultdict
from statistics import fmean, quantiles
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

# A first step often compiles, tunes kernels or fills caches. It is warm-up if it takes this many times as long
# as three quarters of the others do, among enough steps to tell.
WARM_UP_FACTOR, STEPS_TO_TELL_WARM_UP = 1.5, 3


class StepFigures(NamedTuple):
    step_time_ps: int | None
    warm_up_steps: list[int]


def is_last_whole(steps: int, side: str, marked_by: str | None) -> bool:
    """A mark on the host holds the wait for its own input. Any other last step lacks the wait for the next."""
    return steps == 1 or (side == "host" and marked_by in ("marker", "optimizer"))


def step_figures(steps: "pa.Table") -> StepFigures:
    """From a run's stored `steps`. Where it has an accelerator's, the host's are left out."""
    rows = steps.to_pylist()
    side = min((row["side"] for row in rows), default="host")
    captures = defaultdict(list)
    for row in rows:
        if row["side"] == side and row["duration_ps"] is not None:
            captures[row["host"], row["device"], row["source"]].append(row)

    whole: dict[tuple[str, str, str], list[tuple[int, int]]] = {}
    for capture, its in captures.items():
        its.sort(key=lambda row: (row["start_ps"] or 0, row["step"]))
        # A summary states the length of each step, and no start.
        if its[-1]["start_ps"] is not None and not is_last_whole(len(its), side, its[-1]["marked_by"]):
            its.pop()
        whole[capture] = [(row["step"], _length_ps(row["period_ps"], row["duration_ps"])) for row in its]

    warm_up = {its[0][0] for its in whole.values() if _starts_with_warm_up([length for _, length in its])}
    # Ranks wait for each other, so all leave out the same steps, unless one would have none left.
    warm_up -= {its[0][0] for its in whole.values() if all(step in warm_up for step, _ in its)}
    by_device: dict[tuple[str, str], list[int]] = defaultdict(list)
    for (host, device, _), lengths in whole.items():
        by_device[host, device] += [length for step, length in lengths if step not in warm_up]
    mean_ps = round(fmean(map(fmean, by_device.values()))) if by_device else None
    return StepFigures(mean_ps, sorted(warm_up))


def _length_ps(period_ps: int | None, duration_ps: int) -> int:
    return duration_ps if period_ps is None else period_ps


def _starts_with_warm_up(lengths_ps: list[int]) -> bool:
    if len(lengths_ps) < STEPS_TO_TELL_WARM_UP:
        return False
    _, _, upper_quartile = quantiles(lengths_ps[1:], method="inclusive")
    return lengths_ps[0] > WARM_UP_FACTOR * upper_quartile
