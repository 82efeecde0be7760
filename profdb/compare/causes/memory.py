"""Peak memory, and memory that grows from step to step. They have a verdict of their own."""

from collections import Counter
from math import hypot
from typing import NamedTuple

import numpy as np

from profdb.compare.causes import names
from profdb.compare.causes.cause import MEMORY, Cause
from profdb.compare.thresholds import CLEARLY_LONGER, FALSE_ALARM_RATES, WHOLE_SPREAD, Thresholds
from profdb.compare.timing.noise import Scale
from profdb.compare.work.lines import LinePairs
from profdb.model.units import size_text
from profdb.query.session import Session

_KEEPER = """
    select coalesce(op, source_line) as op, layer, source_line
    from allocations
    where freed_ps is null and held_at_peak is not null and step < (select max(step) from allocations)
    group by all
    having count(distinct step) > 1
    order by sum(allocated_bytes) desc, op, layer
    limit 1
"""
_HELD = (
    "select run, source_line, sum(held_bytes) from peak_holders where source_line is not null group by all"
)


class Peak(NamedTuple):
    peak_bytes: float
    # How much more memory each step leaves behind than the one before.
    growth_bytes: float | None


def peaks_of(session: Session) -> dict[str, Peak]:
    rows = session.rows("select run, peak_bytes, growth_bytes from _run_peaks where peak_bytes is not null")
    return {run: Peak(*figures) for run, *figures in rows}


def peak_scale(thresholds: Thresholds, is_ragged: bool = False) -> Scale:
    """The peak follows the largest batch, which varies as much as a CPU's speed."""
    spread = hypot(WHOLE_SPREAD["exact"], WHOLE_SPREAD["host"] * is_ragged)
    return Scale(1, thresholds.min_effect, spread, FALSE_ALARM_RATES["figure"])


def memory_cause(
    session: Session,
    peaks: dict[str, Peak],
    base: list[str],
    new: list[str],
    thresholds: Thresholds,
    is_ragged: bool,
) -> Cause | None:
    olds, news = ([peaks[run] for run in runs if run in peaks] for runs in (base, new))
    if not olds or new[-1] not in peaks:
        return None
    shift = peak_scale(thresholds, is_ragged).compare(
        *(np.array([[each.peak_bytes] for each in side], np.float64) for side in (olds, news))
    )
    net = float(shift.net[0])
    leak, line = _leak(session, new[-1], olds, news[-1], thresholds)
    if shift.is_real[0] and (net > 0 or not leak):
        why = leak or f"{'more' if net > 0 else 'less'} memory held at once"
        return Cause(
            MEMORY,
            names.PEAK,
            why,
            net,
            float(shift.before[0]),
            limit=float(shift.limit[0]),
            source_line=line,
        )
    peak_bytes, growth_bytes = news[-1]
    return (
        Cause(MEMORY, names.PEAK, leak, growth_bytes, peak_bytes - growth_bytes, source_line=line)
        if leak and growth_bytes
        else None
    )


def line_of_growth(session: Session, base: str, new: str, lines: LinePairs, net: float) -> str | None:
    """The line whose tensors make the most of a change in the peak."""
    changes = Counter[str]()
    for run, line, held_bytes in session.over([base, new]).rows(_HELD):
        key, growth = (line, held_bytes) if run == new else (lines.key(line), -held_bytes)
        changes[key] += growth if net > 0 else -growth
    return next((line for line, change in changes.most_common(1) if change > 0), None)


def _leak(
    session: Session, run: str, usual: list[Peak], own: Peak, thresholds: Thresholds
) -> tuple[str | None, str | None]:
    """What to say if this run, and not the others, keeps more memory after every step; and the line that makes it."""
    known = [each.growth_bytes for each in usual if each.growth_bytes is not None]
    if not (known and own.growth_bytes) or own.growth_bytes <= max(
        CLEARLY_LONGER * max(known), thresholds.min_share * own.peak_bytes
    ):
        return None, None
    said, line = f"grows {size_text(own.growth_bytes)} a step", None
    for op, layer, source_line in session.narrowed([run]).rows(_KEEPER):
        said += f": what {op} allocates{f' in {layer}' if layer else ''} is never freed" if op else ""
        line = source_line
    return said, line
