"""The same work, slower or faster."""

from collections import Counter

from profdb.compare.causes.cause import SPEED, WORK, Cause
from profdb.compare.causes.names import EVERYTHING
from profdb.compare.load.calls import Call, Kind
from profdb.compare.load.metrics import TIME, Metric
from profdb.compare.thresholds import MOST
from profdb.compare.timing.groups import LAYER
from profdb.compare.timing.speed import Moved
from profdb.compare.work.wording import op_name
from profdb.model.layers import NO_LAYER


def speed_cause(
    moved: Moved,
    calls: list[tuple[Call, float, float]],
    metric: Metric,
    is_steady: bool,
    has_enough_runs: bool,
) -> Cause:
    """`calls` has the amounts before and after. `is_steady` says that compute repeats within a few percent."""
    group, shares = moved.group, [(call, after - before) for call, before, after in calls]
    net = sum(amount for _, amount in shares)
    by_other = Counter[str]()
    for call, amount in shares:
        by_other[op_name(call) if group.by == LAYER else call.layer] += round(1000 * amount / (net or 1))
    main, thousandths = by_other.most_common(1)[0]
    detail = main if main != NO_LAYER and (group.by == LAYER or thousandths > 1000 * MOST) else None
    why = "the same work, " * (metric == TIME) + (metric.grown if net > 0 else metric.shrunk)
    why += f", mostly in {detail}" * bool(detail) + f", in {group.repeats} layers alike" * (group.repeats > 1)
    is_confirmed = has_enough_runs or (is_steady and calls[0][0].kind != Kind.ERRATIC)
    name = group.name if group.by == LAYER else op_name(calls[0][0])
    base = sum(before for _, before, _ in calls)
    return Cause(
        SPEED if metric == TIME else WORK,
        name,
        why,
        net,
        base,
        is_confirmed,
        limit=moved.limit,
        detail=detail,
        shares=shares,
    )


def everything_cause(base: float, drift: float, is_confirmed: bool) -> Cause:
    why = f"every layer and op is {'slower' if drift > 1 else 'faster'} by about as much"
    return Cause(SPEED, EVERYTHING, why, base * (drift - 1), base, is_confirmed, may_be_machine=True)
