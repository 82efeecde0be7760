"""A run's events as Chrome trace JSON, which Perfetto opens."""

import heapq
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from xopen import xopen

from profdb.export.writing import written
from profdb.model.errors import ProfdbError
from profdb.query.session import Session

_MOST_NESTED_LANES = 256
_EVENTS = """
    -- Perfetto counts in nanoseconds from zero. Cutting both ends to those keeps what nests nested.
    with timed as not materialized (
        select *, (start_ps - origin_ps) // 1000 as start_ns, (start_ps + duration_ps - origin_ps) // 1000 as end_ns
        from events, (select least(min(start_ps), 0) as origin_ps from events)
    ),

    -- A run that was stored without causes still has the number that joins a kernel to its launch.
    correlated as (
        select source, device, id, start_ns, coalesce(args ->> 'correlation', args ->> 'correlation_id') as number
        from timed
        where (select count(cause_id) = 0 from events)
    ),

    causes as (
        select id, cause_id from events where cause_id is not null
        union all
        select work.id, launch.id
        from (from correlated where device <> 'CPU') as work
        asof join (from correlated where device = 'CPU') as launch using (source, number, start_ns)
    ),

    -- Viewers refuse an arrow that does not point forward in time. One from a program to its own ops is clutter.
    arrows as (
        select causes.id, causes.cause_id
        from causes
        join timed as effect on effect.id = causes.id
        join timed as cause on cause.id = causes.cause_id
        where cause.start_ns < effect.start_ns and (cause.device = 'CPU' or cause.device <> effect.device)
    )

    select
        source, host, device, track, start_ns, end_ns, to_json(name)::varchar, args::varchar,
        incoming.id, outgoing.ids
    from timed
    left join arrows as incoming on incoming.id = timed.id
    left join (select cause_id, list(id order by id) as ids from arrows group by 1) as outgoing
        on outgoing.cause_id = timed.id
    order by host, source, device, track, start_ns, end_ns desc, depth, timed.id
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
            lanes = _Lanes()
            tids: list[int] = []
            for *_, start, end, name, args, arrow_in, arrows_out in events:
                if (lane := lanes.place(start, end)) == len(tids):
                    tids.append(next(threads))
                    yield _naming("thread_name", pid, tids[lane], track or "(unnamed)")
                times = f'"ph":"X","dur":{_us(end - start)}' if end > start else '"ph":"i","s":"t"'
                place = f'"ts":{_us(start)},"pid":{pid},"tid":{tids[lane]}'
                yield f'{{{times},{place},"name":{name},"args":{args}}}'
                # An arrow's end binds to the slice that was opened last on its thread.
                if arrow_in is not None:
                    yield f'{{"ph":"f","bp":"e","id":{arrow_in},{place},"cat":"cause","name":"cause"}}'
                for arrow in arrows_out or ():
                    yield f'{{"ph":"s","id":{arrow},{place},"cat":"cause","name":"cause"}}'


class _Lanes:
    """Viewers drop events that overlap without nesting, so those go to a further lane of their track."""

    def __init__(self) -> None:
        self._open_ends: list[list[int]] = []
        # Searching ever more lanes would be slow. Further ones hold one event at a time, and form a heap.
        self._flat: list[tuple[int, int]] = []

    def place(self, start: int, end: int) -> int:
        for lane, open_ends in enumerate(self._open_ends):
            while open_ends and open_ends[-1] <= start:
                open_ends.pop()
            if not open_ends or end <= open_ends[-1]:
                open_ends.append(end)
                return lane
        if len(self._open_ends) < _MOST_NESTED_LANES:
            self._open_ends.append([end])
            return len(self._open_ends) - 1
        is_reused = self._flat and self._flat[0][0] <= start
        lane = heapq.heappop(self._flat)[1] if is_reused else _MOST_NESTED_LANES + len(self._flat)
        heapq.heappush(self._flat, (end, lane))
        return lane


def _naming(what: str, pid: int, tid: int, name: str) -> str:
    return json.dumps({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})


def _us(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"
