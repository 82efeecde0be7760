"""A Chrome trace as columns, before any dialect says what its events mean."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from profdb.io.paging import Column, paged, release_memory
from profdb.io.source import Source
from profdb.io.spill import Spill
from profdb.model import limits
from profdb.model.arrays import Codes, by_blocks, look_up, present, where
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_NS, PS_PER_US, epoch_clock
from profdb.model.tables import MISSING, Ints
from profdb.model.text import count
from profdb.model.threads import helpers
from profdb.model.timeline import Label, PackedArgs, Timeline, Track
from profdb.readers.chrome import arguments
from profdb.readers.chrome.batches import Batch, Half
from profdb.readers.chrome.blocks import blocks_of
from profdb.readers.chrome.events import Name
from profdb.readers.chrome.scan import Scanner
from profdb.readers.chrome.times import Stamps

_BATCHES_IN_MEMORY = 32
# Several processes can parse faster than one thread packs their arguments.
_MOST_WAITING_BATCHES = 4
_HOUR_US = 3600 * 10**6


class Kind(NamedTuple):
    """What events with one name on one thread share."""

    ph: str
    cat: str
    name: str
    pid: str
    tid: str

    @property
    def is_span(self) -> bool:
        return self.ph in ("X", "B")

    @property
    def is_async(self) -> bool:
        return self.ph in ("b", "S")


class Flows(NamedTuple):
    kind: Ints
    id: Ints
    time_ps: Ints


@dataclass
class Trace:
    kinds: list[Kind]
    kind: Ints
    start_ps: Ints
    duration_ps: Ints
    args: list[PackedArgs]
    flows: Flows
    origin_us: int
    # By the metadata event's name and the process, or the process and thread.
    names: dict[tuple[str, ...], str]
    outside: str
    # Events whose time is unknown. They hold no time.
    strays: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # Counts from one where the file holds several traces.
    number: int = 0

    def part(self, events: Ints) -> "Trace":
        """A trace of only these events, which are in rising order, and of their processes' flows."""
        pids = {self.kinds[code].pid for code in np.unique(self.kind[events]).tolist()}
        is_own = np.array([kind.pid in pids for kind in self.kinds])
        code, own_flows = (np.cumsum(is_own) - 1).astype(np.int32), is_own[self.flows.kind]
        flows = Flows(*(column[own_flows] for column in self.flows))
        return replace(
            self,
            kinds=list(itertools.compress(self.kinds, is_own.tolist())),
            kind=code[self.kind[events]],
            start_ps=self.start_ps[events],
            duration_ps=self.duration_ps[events],
            args=arguments.taken(self.args, events),
            flows=flows._replace(kind=code[flows.kind]),
            strays=np.flatnonzero(np.isin(events, self.strays)),
        )

    def where(self, *tests: Callable[[Kind], object]) -> Ints:
        """The events whose kind passes any of the tests."""
        passes = [np.array([bool(test(kind)) for kind in self.kinds]) for test in tests]
        return where(look_up(np.logical_or.reduce(passes), self.kind))

    def arguments(
        self, events: Ints, kind: type[arguments.Wanted], having: str | None = None
    ) -> Iterator[tuple[int, arguments.Wanted]]:
        for own, values in arguments.parsed(self.args, events, kind, having):
            yield from zip(own.tolist(), values, strict=True)

    def numbers(self, events: Ints, kind: type[msgspec.Struct], having: str | None = None) -> list[Ints]:
        """For each field of `kind`, a column over all events. Only the given events are looked at."""
        columns = []
        for own in self.numbers_of(events, kind, having):
            columns.append(np.full(len(self.kind), MISSING))
            columns[-1][events] = own
        return list(map(paged, columns))

    def numbers_of(self, events: Ints, kind: type[msgspec.Struct], having: str | None = None) -> list[Ints]:
        """For each field of `kind`, a column over the given events."""
        columns = {name: np.full(len(events), MISSING) for name in kind.__struct_fields__}
        for own, values in arguments.parsed(self.args, events, kind, having):
            rows = events.searchsorted(own)
            for name, column in columns.items():
                column[rows] = arguments.integers(list(map(attrgetter(name), values)))
        return list(columns.values())

    def header(self, key: str) -> Any:
        """A top-level value. Each is parsed alone, since any other may be invalid or cut."""
        for found in itertools.islice(re.finditer(rf'"{key}"\s*:\s*', self.outside), 3):
            try:
                return json.JSONDecoder(strict=False).raw_decode(self.outside, found.end())[0]
            except (ValueError, RecursionError):
                continue
        return None

    def process(self, kind: Kind) -> str:
        return self.names.get(("process_name", kind.pid), kind.pid)

    def thread(self, kind: Kind) -> str:
        return self.names.get(("thread_name", kind.pid, kind.tid), kind.tid)

    def interval_ns(self, base_ns: int = 0) -> tuple[int, int]:
        first_ns = base_ns + self.origin_us * 1000
        return first_ns, first_ns + int(self.start_ps.max()) // PS_PER_NS

    def clock(self) -> tuple[int, int] | None:
        return epoch_clock(*self.interval_ns())

    def timeline(self, track_of: Callable[[Kind], Track], labels: Codes[Label], label: Ints) -> Timeline:
        tracks: Codes[tuple[Track, str, str]] = Codes()
        track = np.zeros(len(self.kinds), np.int32)
        for code in present(self.kind, len(self.kinds)):
            kind = self.kinds[code]
            track[code] = tracks((track_of(kind), kind.pid, kind.tid))
        label[self.strays] = [
            labels(Label(self.kinds[code].name)) for code in self.kind[self.strays].tolist()
        ]
        named = [each[0] for each in tracks.items]
        timeline = Timeline(
            named, labels.items, look_up(track, self.kind), label, self.start_ps, self.duration_ps, self.args
        )
        timeline.thread_ids = {at: tid for at, (own, _, tid) in enumerate(tracks.items) if own.side == "host"}
        return timeline

    def label_codes(self, label_of: Callable[[Kind], Label], labels: Codes[Label]) -> Ints:
        codes = np.zeros(len(self.kinds), np.int32)
        used = present(self.kind, len(self.kinds))
        codes[used] = [labels(label_of(self.kinds[code])) for code in used]
        return paged(look_up(codes, self.kind))


def read_traces(source: Source) -> Iterator[Trace]:
    number = empty = 0
    with closing(blocks_of(source)) as blocks:
        scanner = Scanner(source, blocks)
        while scanner.has_more:
            trace = _next_trace(scanner, source)
            number += bool(number or scanner.has_more)
            if trace is None:
                empty += 1
            else:
                trace.number = number
                yield trace
    if empty >= max(number, 1):
        if damage := next((each for each in source.problems if each.code != "repaired"), None):
            raise ReadError(f"has no whole event: it is {damage.code}. Capture it again.", line=damage.line)
        raise ReadError("is a trace with no events. Did any work run while the profiler was on?", "empty")
    if empty:
        source.report("warning", "empty", f"holds {number:,} traces, and {empty:,} of them without events.")


def _next_trace(scanner: Scanner, source: Source) -> Trace | None:
    with helpers(0 if source.is_small else 1) as thread:
        columns = _Columns(thread)
        for batch in scanner.batches():
            columns.add(batch)
        return columns.trace(scanner.outside, source)


class _Columns:
    def __init__(self, thread: Executor) -> None:
        self._thread, self._spill = thread, Spill()
        self._codes: dict[tuple[Name, ...], int] = {}
        self._ids: dict[Name, int] = defaultdict(itertools.count().__next__)
        self._kinds: list[Kind] = []
        self._names: dict[tuple[str, ...], str] = {}
        self._events = [Column(each) for each in (np.int32, np.int64, np.int32, np.int64)]
        self._flows: list[tuple[Ints, ...]] = []
        self._args: list[Future[PackedArgs]] = []
        self._halves: list[Half] = []
        self._length = 0

    def add(self, batch: Batch) -> None:
        code = np.array(list(map(self._code, batch.kinds)), np.int32)
        for kind, args in batch.metadata:
            self._name(self._kinds[code[kind]], args)
        ids = np.array([self._ids[each] for each in batch.flow_ids], np.int64)
        self._flows.append((code[batch.flow_kind], ids, *batch.flow_time))
        self._halves += [
            Half(pairing, time_ps, None if event is None else self._length + event)
            for pairing, time_ps, event in batch.halves
        ]
        if not len(batch.kind):
            return
        listed = code[batch.kind], *batch.start, batch.duration_ps
        for column, values in zip(self._events, listed, strict=True):
            column.append(values)
        self._length += len(batch.kind)
        spill = self._spill if len(self._args) >= _BATCHES_IN_MEMORY else None
        self._args.append(self._thread.submit(arguments.packed, batch.args, batch.arg_lengths, spill))
        if len(self._args) > _MOST_WAITING_BATCHES:
            self._args[-_MOST_WAITING_BATCHES].result()

    def _code(self, key: tuple[Name, ...]) -> int:
        if (code := self._codes.get(key)) is None:
            code = self._codes[key] = len(self._kinds)
            ph, *others = ("" if part is None else str(part) for part in key)
            self._kinds.append(Kind(ph or "X", *others))
        return code

    def _name(self, kind: Kind, raw: bytes) -> None:
        args = msgspec.json.Decoder(float_hook=float).decode(raw)
        if isinstance(args, dict) and (name := arguments.text(args.get("name") or args.get("labels"))):
            owner = (kind.pid, kind.tid) if kind.name.startswith("thread") else (kind.pid,)
            self._names[kind.name, *owner] = name.strip()

    def trace(self, outside: str, source: Source) -> Trace | None:
        if not self._length:
            return None
        release_memory(self._length)
        kind, us, fraction_ps, duration_ps = (column.values() for column in self._events)
        strays = _strays(us)
        origin_us = int(np.delete(us, strays).min()) if len(strays) < len(us) else 0
        us[strays] = origin_us
        start_ps = paged(by_blocks(lambda *own: Stamps(*own).since(origin_us), us, fraction_ps))
        self._close_halves(start_ps, duration_ps, origin_us, source)
        if len(strays):
            duration_ps[strays] = 0
            _report_strays([self._kinds[code] for code in kind[strays].tolist()], source)
        flow_kind, ids, *flow_stamps = map(np.concatenate, zip(*self._flows, strict=True))
        flows = Flows(flow_kind, ids, Stamps(*flow_stamps).since(origin_us))
        args = [packing.result() for packing in self._args]
        release_memory(self._length)
        return Trace(
            self._kinds, kind, start_ps, duration_ps, args, flows, origin_us, self._names, outside, strays
        )

    def _close_halves(self, start_ps: Ints, duration_ps: Ints, origin_us: int, source: Source) -> None:
        stacks: dict[tuple[Name, ...], list[int]] = defaultdict(list)
        last_ps = int(start_ps.max())
        for key, time_ps, event in sorted(self._halves, key=lambda half: half.time_ps):
            time_ps = min(max(time_ps - origin_us * PS_PER_US, 0), limits.SPAN_PS)
            last_ps = max(last_ps, time_ps)
            if event is not None:
                stacks[key].append(event)
            elif stacks[key]:
                begun = stacks[key].pop()
                duration_ps[begun] = time_ps - start_ps[begun]
        if unended := [event for stack in stacks.values() for event in stack]:
            duration_ps[unended] = last_ps - start_ps[unended]
            message = f"has {count(len(unended), 'event')} without an end. Each now ends with the trace."
            source.report("warning", "repaired", message)


def _strays(us: Ints) -> Ints:
    """Events without a time, weeks away from the others, or at zero when the others are far from it."""
    stray = us == MISSING
    if len(positive := us[us > 0]):
        middle = int(np.partition(positive, (len(positive) - 1) // 2)[(len(positive) - 1) // 2])
        reach = limits.SPAN_PS // PS_PER_US // 4
        stray |= (us < middle - reach) | (us > middle + reach)
        sound = us[~stray & (us > 0)]
        if int(sound.min()) > max(100 * int(np.ptp(sound)), _HOUR_US):
            stray |= us <= 0
    else:
        stray |= us < -_HOUR_US
    return np.flatnonzero(stray)


def _report_strays(kinds: list[Kind], source: Source) -> None:
    first = next((kind for kind in kinds if kind.is_span), kinds[0])
    source.report(
        "warning" if first.is_span else "info",
        "implausible_time",
        f"has {count(len(kinds), 'event')} with a zero, missing or impossible timestamp (the first is "
        f"{first.name[:80]}). Each is listed at the start, and holds no time.",
    )
