"""The same work, slower or faster."""

from collections import Counter

from profdb.compare.causes.cause import SPEED, WORK, Cause
from profdb.compare.causes.names import EVERYTHING
from profdb.compare.load.calls import Call, Kind
from profdb.compare.load.metrics import TIME, Metric
from profdb.compare.thresholds import MOST
from profdb.compare.timing.groups import LAYER
from profdb.compare.timing.speed import Moved
from profdb.compare.timing.timed import Timed
from profdb.compare.timing.waiting import has_enough_runs
from profdb.compare.work.paired import Paired
from profdb.compare.work.wording import op_name
from profdb.model.layers import NO_LAYER


def speed_causes(paired: Paired, timed: Timed) -> list[Cause]:
    has_runs = has_enough_runs(len(paired.base.samples), len(paired.new.samples))
    # Only a device's compute on fixed sizes repeats within a few percent.
    is_steady = not paired.is_timed or (paired.side == "device" and not timed.is_ragged)
    by_unit = timed.unchanged.calls_by_unit(timed.levels) if timed.speeds.moved else {}
    causes = []
    for moved in timed.speeds.moved:
        calls = [call for unit in moved.group.units for call in by_unit[unit]]
        causes.append(cause := _cause(moved, calls, paired.loader.metric))
        cause.is_confirmed = has_runs or (is_steady and calls[0][0].kind != Kind.ERRATIC)
    if timed.speeds.is_everything_real:
        net = timed.drifting * (timed.speeds.drift - 1)
        why = f"every layer and op is {'slower' if net > 0 else 'faster'} by about as much"
        causes.append(
            Cause(SPEED, EVERYTHING, why, net, timed.drifting, is_steady or has_runs, may_be_machine=True)
        )
    return causes


def _cause(moved: Moved, calls: list[tuple[Call, float, float]], metric: Metric) -> Cause:
    """`calls` has each one's amounts before and after."""
    group, shares = moved.group, [(call, after - before) for call, before, after in calls]
    net = sum(amount for _, amount in shares)
    by_other = Counter[str]()
    for call, amount in shares:
        by_other[op_name(call) if group.by == LAYER else call.layer] += round(1000 * amount / (net or 1))
    main, thousandths = by_other.most_common(1)[0]
    detail = main if main != NO_LAYER and (group.by == LAYER or thousandths > 1000 * MOST) else None
    why = "the same work, " * (metric == TIME) + (metric.grown if net > 0 else metric.shrunk)
    why += f", mostly in {detail}" * bool(detail) + f", in {group.repeats} layers alike" * (group.repeats > 1)
    name = group.name if group.by == LAYER else op_name(calls[0][0])
    kind, base = SPEED if metric == TIME else WORK, sum(before for _, before, _ in calls)
    return Cause(kind, name, why, net, base, limit=moved.limit, detail=detail, shares=shares)
