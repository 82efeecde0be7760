"""Whether two runs are the same job, so that a verdict on them means something."""

from collections import Counter

from profdb.compare.naming import Unit, overlap, units_of
from profdb.compare.scope import Compared
from profdb.model.aliases import Floats, Ints
from profdb.model.errors import ProfdbError
from profdb.model.schema import OTHER
from profdb.query.session import Session

_SAME_CALLS = 0.9


def calls_by_op(calls: Floats, codes: Ints, units: list[Unit]) -> Counter[str]:
    """`codes` has the unit of each count."""
    by_op = Counter[str]()
    for code, count in zip(codes.tolist(), calls.round().tolist(), strict=True):
        if units[code].op != OTHER:
            by_op[units[code].op] += int(count)
    return by_op


def have_same_calls(one: Counter[str], other: Counter[str]) -> bool:
    """True of one model, however its layers are named."""
    return overlap(one, other) >= _SAME_CALLS


def require_comparable(session: Session, compared: Compared, run: str, baseline: list[str]) -> None:
    units, unit_of_item = units_of(compared.items)
    own_sample, own = compared.samples[run], session.records[run].summary
    amounts = own_sample.dense(unit_of_item, len(units)).mean(axis=1)
    for other in baseline:
        sample, theirs = compared.samples[other], session.records[other].summary
        cannot = f"Run {run} cannot be compared with {other}"
        if own.missing_ranks > theirs.missing_ranks:
            raise ProfdbError(
                f"{cannot}: it lacks {own.missing_ranks} of its ranks. `profdb report problems` says which."
            )
        owners = "devices" if compared.side == "device" else "ranks"
        facts = {
            "framework": (own.framework, theirs.framework),
            "hardware": (own.device_type, theirs.device_type),
            "side": (own.side, theirs.side),
            "step count": tuple("known" if each.steps else "unknown" for each in (own, theirs)),
            f"number of {owners}": (
                own_sample.devices + own.missing_ranks,
                sample.devices + theirs.missing_ranks,
            ),
        }
        for fact, (first, second) in facts.items():
            if first and second and first != second:
                raise ProfdbError(f"{cannot}: the {fact} differs ({first} and {second}). Narrow --baseline.")
        others = sample.dense(unit_of_item, len(units)).mean(axis=1)
        shared = (amounts > 0) & (others > 0)
        lost, gained = (each[~shared].sum() / each.sum() for each in (others, amounts))
        if (lost > 0.9 or min(lost, gained) > 0.5) and not have_same_calls(
            *(calls_by_op(each.calls, unit_of_item[each.items], units) for each in (own_sample, sample))
        ):
            raise ProfdbError(f"{cannot}: most of their ops differ, as in another model. Narrow --baseline.")
