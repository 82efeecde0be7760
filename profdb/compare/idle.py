"""Which cause of idle time grew or shrank between some runs, and what is to blame."""

from collections import Counter
from typing import NamedTuple

from profdb.query.session import Session

_PLACES = """
    select run, cause, place_text(op, "call", layer, source_line), sum(idle_ps) from _idle_places group by all
"""
_WAITS_FOR = {
    "queued": "work that is launched already",
    "input": "input",
    "sync": "a host that synchronises with it",
    "compile": "compilation",
    "memory": "the allocator",
    "communication": "a host that communicates",
    "python": "Python",
    "host": "the host's own ops",
}


class IdleChange(NamedTuple):
    cause: str
    delta_ps: float
    why: str


def idle_changes(session: Session, base: list[str], new: list[str]) -> list[IdleChange]:
    """Per step and device, the largest first. Empty unless every run has its steps broken down."""
    rows = session.narrowed([*base, *new]).rows(_PLACES)
    if {row[0] for row in rows} != {*base, *new}:
        return []
    by_cause: dict[str, Counter[str]] = {cause: Counter() for cause in _WAITS_FOR}
    for run, cause, place, idle_ps in rows:
        if cause in by_cause:
            by_cause[cause][place] += round(idle_ps * ((run in new) / len(new) - (run in base) / len(base)))
    found = []
    for cause, places in by_cause.items():
        if delta := places.total():
            place = max(places, key=lambda each: places[each] / delta)
            blame = f", mostly in {place}" if place and places[place] / delta > 0.5 else ""
            found.append(IdleChange(cause, delta, f"the device waits for {_WAITS_FOR[cause]}{blame}"))
    return sorted(found, key=lambda change: -abs(change.delta_ps))


def idle_reason(session: Session, base: list[str], new: list[str], delta_ps: float) -> str | None:
    """Of the cause that holds most of a change in idle time, on an accelerator."""
    if session.records[new[-1]].summary.side != "device" or not delta_ps:
        return None
    return next(
        (each.why for each in idle_changes(session, base, new) if each.delta_ps / delta_ps > 0.4), None
    )
