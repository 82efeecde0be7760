"""From a recording to a profile for each process that drove a GPU."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from profdb.io.paging import paged, release_memory
from profdb.io.source import Source
from profdb.model.annotations import optimizers_in
from profdb.model.arrays import follow, where
from profdb.model.devices import Hardware, device_rows
from profdb.model.errors import ReadError
from profdb.model.problems import NO_KERNELS
from profdb.model.profile import PS_PER_NS, Profile, Richness, is_date, settings
from profdb.model.ranks import rank_host, rank_named
from profdb.model.tables import Ints, Mask
from profdb.model.text import count
from profdb.model.timeline import NONE, Role, Timeline, since_first
from profdb.readers.shared.gpu import links
from profdb.readers.shared.gpu.recording import UNENDED, Columns, Process, Recording

_LINK_BITS = 40


@dataclass
class Facts:
    """What a file states besides its events."""

    # Ends the message for a file without GPU work.
    advice: str
    richness: int = Richness.CAPTURE
    framework: str | None = None
    # The date of the file's time zero.
    epoch_ns: int = 0
    hostnames: dict[object, str] = field(default_factory=dict)
    ranks: dict[Process, int] = field(default_factory=dict)
    hardware: Mapping[str, Hardware] = field(default_factory=dict)
    settings: dict[str, object] = field(default_factory=dict)


def profiles_of(recording: Recording, facts: Facts, source: Source) -> Iterator[Profile]:
    capture = _Capture(recording, facts, source)
    hosts = capture.hosts()
    for processes in hosts:
        rank = facts.ranks.get(first := processes[0])
        if len(hosts) == 1 and (named := rank_named(source.path)) is not None:
            rank = named
        name = f"{facts.hostnames.get(first.machine, '')} process {first.pid}".lstrip()
        timeline = capture.timeline(processes)
        if processes is hosts[-1]:
            capture.forget_events()
        profile = Profile(facts.richness, facts.framework, name if rank is None else rank_host(rank))
        profile.timeline, profile.clock, profile.rank = timeline, capture.clock, rank
        profile.add("devices", device_rows(timeline, facts.hardware))
        optimizers = optimizers_in(label.name for label in timeline.labels)
        profile.describe(settings(facts.settings | {"optimizer": optimizers}))
        yield profile
        del profile, timeline


class _Capture:
    def __init__(self, recording: Recording, facts: Facts, source: Source) -> None:
        self._source, self._advice = source, facts.advice
        self._lanes, self._labels = recording.lanes.items, recording.labels.items
        self._events = events = recording.take_columns()
        if not len(events.label):
            raise ReadError(f"has no events. {facts.advice}", "empty")
        self._origin_ns, last_ns = (
            int(events.start_ns.min()),
            int(max(events.start_ns.max(), events.end_ns.max())),
        )
        since_first(np.array([self._origin_ns, last_ns]), np.zeros(2, np.int64), PS_PER_NS)
        epoch_ns = 0 if is_date(self._origin_ns) else facts.epoch_ns
        self.clock = epoch_ns + self._origin_ns, epoch_ns + last_ns
        self._unended = np.flatnonzero(events.end_ns == UNENDED)
        if len(self._unended):
            events.end_ns[self._unended] = last_ns
            message = (
                f"has {count(len(self._unended), 'range')} without an end. Each now ends with the capture."
            )
            source.report("info", "repaired", message)
        # Each process counts its own links.
        processes = {each: number for number, each in enumerate({lane.process for lane in self._lanes})}
        if len(processes) > 1:
            offset = np.array([processes[lane.process] << _LINK_BITS for lane in self._lanes])
            np.add(events.link, offset[events.lane], events.link, where=events.link >= 0)
        self._cause = paged(links.launches(events, self._labels))
        release_memory(len(events.label))

    def hosts(self) -> list[list[Process]]:
        """Processes that mainly use one GPU count as one host, so that its idle time is the GPU's."""
        work: dict[Process, Counter[str]] = defaultdict(Counter)
        seen = Counter[Process]()
        for lane, events in zip(self._lanes, np.bincount(self._events.lane).tolist(), strict=False):
            seen[lane.process] += events
            if lane.track.side == "device":
                work[lane.process][lane.track.device] += events
        if not work:
            self._source.report("warning", NO_KERNELS, f"has no work on a GPU. {self._advice}")
            return [[process for process, _ in seen.most_common()]]
        if left_out := seen.total() - sum(seen[process] for process in work):
            message = f"has {count(left_out, 'event')} of processes that used no GPU. They are left out."
            self._source.report("info", "skipped", message)
        by_gpu = defaultdict(list)
        for process in sorted(work, key=lambda process: -work[process].total()):
            by_gpu[process.machine, work[process].most_common(1)[0][0]].append(process)
        return list(by_gpu.values())

    def forget_events(self) -> None:
        del self._events, self._cause

    def timeline(self, processes: list[Process]) -> Timeline:
        events, labels = self._events, self._labels
        own: Mask = np.array([lane.process in processes for lane in self._lanes])[events.lane]
        spans = np.flatnonzero(links.with_role(events, labels, Role.SCOPE) & own)
        markers = links.step_markers(events, labels, spans[~np.isin(spans, self._unended)])
        leader = int(events.lane[next(iter(markers))]) if markers else links.leading_lane(events, spans)
        chosen = where(own)
        events = events if own.all() else Columns(*(paged(column[chosen]) for column in events))
        lanes, track = _compact(events.lane)
        codes, label = _compact(events.label)
        start_ps, duration_ps = since_first(
            events.start_ns, events.end_ns - events.start_ns, PS_PER_NS, self._origin_ns
        )
        release_memory(len(chosen))
        timeline = Timeline(
            [self._lanes[code].track for code in lanes],
            [self._labels[code] for code in codes],
            track,
            label,
            paged(start_ps),
            paged(duration_ps),
            forward=links.forward_ops(events, self._labels),
            leading_track=lanes.index(leader) if leader in lanes else None,
        )
        timeline.cause = self._cause if own.all() else _positions(chosen, self._cause[chosen])
        places = _positions(chosen, np.array(list(markers), np.int64)).tolist()
        timeline.markers = {at: step for at, step in zip(places, markers.values(), strict=True) if at != NONE}
        return timeline


def _compact(codes: Ints) -> tuple[list[int], Ints]:
    """The codes that occur, and each one's position among them."""
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs).tolist(), paged((np.cumsum(occurs) - 1).astype(np.int32)[codes])


def _positions(chosen: Ints, events: Ints) -> Ints:
    found = np.searchsorted(chosen, events).clip(max=len(chosen) - 1).astype(np.int32)
    return np.where(follow(chosen, found) == events, found, NONE)
