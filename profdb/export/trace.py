"""A run's events as Chrome trace JSON, which Perfetto opens."""

import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from xopen import xopen

from profdb.export.writing import written
from profdb.model.errors import ProfdbError
from profdb.query.session import Session

_MOST_LANES = 256
_EVENTS = """
    select source, host, device, track, start_ps, duration_ps, to_json(name)::varchar, args::varchar
    from events
    order by host, source, device, track, start_ps, duration_ps desc, depth, id
"""


def write_trace(session: Session, path: Path) -> None:
    if len(session.records) != 1:
        raise ProfdbError(
            f"A trace holds one run, and {len(session.records)} are chosen. Name one with --run."
        )
    [(run, record)] = session.records.items()
    if "events" not in record.files:
        raise ProfdbError(f"Run {run} has no timeline: its files are summaries, or its events were dropped.")
    with written(path) as draft, xopen(draft, "wt", encoding="utf-8", threads=0) as file:
        file.write('{"displayTimeUnit": "ns", "traceEvents": [\n')
        events = _trace_events(session.query(_EVENTS).iter_rows())
        file.write(next(events))
        file.writelines(f",\n{event}" for event in events)
        file.write("\n]}\n")


def _trace_events(rows: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    threads = itertools.count(1)
    for pid, ((source, host, device), own) in enumerate(itertools.groupby(rows, lambda row: row[:3]), 1):
        yield _naming("process_name", pid, 0, f"{' '.join(filter(None, (host, device)))} ({source})")
        for track, events in itertools.groupby(own, lambda row: row[3]):
            lanes: list[list[int]] = []
            tids: list[int] = []
            for *_, start, duration, name, args in events:
                if (lane := _place(lanes, start, start + duration)) == len(tids):
                    tids.append(next(threads))
                    yield _naming("thread_name", pid, tids[lane], track)
                times = f'"ph":"X","dur":{_us(duration)}' if duration else '"ph":"i","s":"t"'
                place = f'"ts":{_us(start)},"pid":{pid},"tid":{tids[lane]}'
                yield f'{{{times},{place},"name":{name},"args":{args}}}'


def _place(lanes: list[list[int]], start: int, end: int) -> int:
    """Viewers drop events that overlap without nesting, so those go to a further lane of their track."""
    for lane, open_ends in enumerate(lanes):
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if not open_ends or end <= open_ends[-1] or lane == _MOST_LANES:
            open_ends.append(end)
            return lane
    lanes.append([end])
    return len(lanes) - 1


def _naming(what: str, pid: int, tid: int, name: str) -> str:
    return json.dumps({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})


def _us(ps: int) -> str:
    whole, fraction = divmod(abs(ps), 10**6)
    return f"{'-' * (ps < 0)}{whole}.{fraction:06}".rstrip("0").rstrip(".")
