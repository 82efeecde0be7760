"""Work that runs side by side, and so costs a step less than its own time."""

from profdb.compare.causes.cause import IDLE, Cause
from profdb.compare.causes.names import OVERLAP
from profdb.compare.thresholds import Thresholds
from profdb.compare.timing.speed import least_amount
from profdb.compare.timing.waiting import Waits
from profdb.compare.work.changed import ChangedWork


def overlap_causes(
    saved: Waits, work: ChangedWork, of_work: list[Cause], side: str, thresholds: Thresholds
) -> list[Cause]:
    """`saved` is the time that overlap saves, and `of_work` are the causes in the work's own time."""
    cause = Cause(IDLE, OVERLAP, f"{'more' if saved.net > 0 else 'less'} work runs side by side", -saved.net)
    least_ps, erratic_ps = (
        least_amount(work.usual_whole, thresholds),
        thresholds.min_effect * work.usual_whole,
    )
    if side == "host":
        cause.is_confirmed, cause.may_be_machine = saved.differ(least_ps), True
        return [cause] * (abs(cause.net) >= max(least_ps, erratic_ps))
    # Streams also slow each other by chance. That lengthens both their kernels and their overlap, and cancels.
    before_ps, after_ps = work.time_of(lambda call: True)
    named_ps = sum(each.net for each in of_work if each.is_confirmed)
    cause.net = _part_of(cause.net, after_ps - before_ps - saved.net - named_ps)
    if abs(cause.net) < erratic_ps:
        cause.net = _part_of(cause.net, -named_ps)
    return [cause] * (abs(cause.net) >= least_ps)


def _part_of(change: float, bound: float) -> float:
    """As much of a change as goes the same way as the bound, and no further."""
    return min(change, bound, key=abs) if change * bound > 0 else 0
