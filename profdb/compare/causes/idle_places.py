"""What a device, or a CPU between its ops, waits for where its idle time changed."""

from collections import Counter

from profdb.compare.causes.cause import IDLE, PYTHON, Cause
from profdb.compare.thresholds import MOST
from profdb.query.session import Session

# A recording's lines must be paired first, which `wait_lines` does.
_PLACES = """
    select run, cause, place_text(op, "call", layer, null), if(is_recorded, null, source_line), sum(idle_ps)
    from _idle_places
    left join (select distinct run, true as is_recorded from stored.source_lines) using (run)
    where cause not in ('input', 'compile') group by all
"""
_WAITS_FOR = {
    "queued": "work that is launched already",
    "sync": "a host that synchronises with it",
    "memory": "the allocator",
    "communication": "a host that communicates",
    "python": "Python",
    "host": "the host's own ops",
}


def explain_idle(session: Session, base: list[str], new: list[str], side: str, cause: Cause) -> None:
    """Names what holds most of the change, if every run has its steps broken down."""
    rows = session.over([*base, *new]).rows(_PLACES)
    if {row[0] for row in rows} != {*base, *new}:
        return
    reasons, places = Counter[str](), Counter[tuple[str, str, str | None]]()
    for run, reason, place, line, idle_ps in rows:
        change = round(idle_ps * ((run in new) / len(new) - (run in base) / len(base))) * (
            1 if cause.net > 0 else -1
        )
        reasons[reason] += change
        places[reason, place, line] += change
    reason, reason_ps = reasons.most_common(1)[0]
    (_, place, line), place_ps = next(each for each in places.most_common() if each[0][0] == reason)
    if reason not in _WAITS_FOR or reason_ps <= 0:
        return
    more = "more" if cause.net > 0 else "less"
    cause.kind = PYTHON if reason == "python" else IDLE
    if side == "device":
        cause.why = f"{more} idle time: the device waits for {_WAITS_FOR[reason]}"
    elif reason == "python":
        cause.why = f"{more} time between ops, in Python or waiting, as for input that nothing marks"
    if place_ps > MOST * reason_ps:
        cause.why += f", mostly in {place}" if place else ""
        cause.source_line = line or cause.source_line
