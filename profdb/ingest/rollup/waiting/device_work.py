"""A device's work as stretches of time, with its launches and its steps. Without an accelerator, the CPU's."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.attribution import Attribution
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.stretches import Schedule, Stretches, innermost, joined
from profdb.ingest.rollup.waiting.communication import communicates
from profdb.io.paging import paged
from profdb.model.activities import Activity
from profdb.model.arrays import Cover, by_blocks, follow, look_up, nearest_from, where
from profdb.model.categories import category_of, is_compute
from profdb.model.step_time import SERVER
from profdb.model.tables import MISSING, Ints, Mask, rows_where
from profdb.model.timeline import NONE, Label, Role


@dataclass
class DeviceWork:
    device: str
    side: str
    # In the order of their starts. The next three have an entry for each.
    stretches: Stretches
    activity: Ints
    # The host's event that launched it.
    launch: Ints
    # When the launch had handed it over; MISSING without one.
    launched_ps: Ints
    # Each step lasts as long as `step_time` says, and its owner is its number. Without steps, one stands for all.
    steps: Stretches
    # Collectives that run beside its ops, as a TPU's asynchronous ones do.
    transfers: Stretches
    # When the launches were made whose kernels the capture lacks, in order.
    lost_ps: Ints

    @cached_property
    def busy(self) -> Cover:
        cover = Cover(self.stretches.start_ps, self.stretches.end_ps)
        cover.starts, cover.ends = paged(cover.starts), paged(cover.ends)
        return cover

    @cached_property
    def first_launched(self) -> int | None:
        """The first stretch whose launch is known."""
        is_known = self.launch >= 0
        return int(is_known.argmax()) if is_known.any() else None

    @cached_property
    def step_schedule(self) -> Schedule:
        """Its owners are positions in `steps`."""
        return Schedule.of(self.steps._replace(owner=np.arange(len(self.steps.owner))))

    def while_busy(self, others: Stretches) -> Stretches:
        busy = Stretches(self.busy.starts, self.busy.ends, np.zeros(len(self.busy.starts), np.int32))
        pieces, _ = Schedule.of(busy).cut(others.start_ps, others.end_ps)
        return pieces.take(pieces.owner >= 0)

    def may_hide_work(self, following: Ints, end_ps: Ints) -> Mask:
        """For pauses, given the stretch after each and its end: whether a kernel that is lost may have run then."""
        since_ps = np.where(following > 0, self.launched_ps[following - 1], MISSING)
        return self.lost_ps.searchsorted(end_ps) > self.lost_ps.searchsorted(since_ps)

    def step_number(self, positions: Ints) -> Ints:
        return np.append(self.steps.owner, MISSING)[positions]


def device_works(events: Events, places: Attribution, step_rows: pa.Table) -> list[DeviceWork]:
    is_work = events.with_role(Role.OP, Role.KERNEL, Role.RUNTIME)
    side = "device" if (is_work & events.on_device).any() else "host"
    by_device: dict[str, list[int]] = {}
    by_track = innermost(events, is_work & (events.on_device == (side == "device")))
    for track in by_track:
        by_device.setdefault(events.timeline.tracks[track].device, []).append(track)
    of_label = np.array([_activity(label) for label in events.labels], np.int8)
    prepares = np.array([context.phase in ("input", "compile") for context in places.contexts])
    works = []
    for device, tracks in by_device.items():
        events.release_memory()
        stretches = joined(map(by_track.pop, tracks))
        if side == "host":
            stretches = stretches.take(~look_up(prepares, look_up(places.context, stretches.owner)))
        if not len(stretches.owner):
            continue
        stretches = stretches.in_order().paged()
        launch, launched_ps = (np.broadcast_to(each, len(stretches.owner)) for each in (NONE, MISSING))
        if side == "device":
            launch = paged(_launches(events, stretches.owner))
            launched_ps = paged(by_blocks(partial(_launched_ps, events), stretches.start_ps, launch))
        works.append(
            DeviceWork(
                device,
                side,
                stretches,
                look_up(of_label, look_up(events.label, stretches.owner)),
                launch,
                launched_ps,
                _steps(step_rows, device, side, stretches),
                _transfers(events, device, side),
                events.start_ps[events.lost_launches],
            )
        )
    return works


def time_by_work(work: DeviceWork, windows: Stretches) -> dict[str, Ints]:
    """What the work in each window is. Where it overlaps, compute counts first, then communication, then copies."""
    columns, counted_ps = {}, np.zeros(len(windows.owner), np.int64)
    is_counted = np.zeros(len(work.activity), np.bool_)
    for name, activity in (
        ("compute_ps", Activity.COMPUTE),
        ("exposed_communication_ps", Activity.COMMUNICATION),
        ("copy_ps", Activity.COPY),
        ("idle_input_ps", Activity.INPUT),
    ):
        is_counted |= (its := work.activity == activity.value)
        has_transfers = activity != Activity.COMPUTE and len(work.transfers.owner) > 0
        columns[name] = np.zeros_like(counted_ps)
        if its.any() or has_transfers:
            counted = work.stretches.take(is_counted)
            if has_transfers:
                counted = joined([counted, work.while_busy(work.transfers)])
            cover = work.busy if is_counted.all() else Cover(counted.start_ps, counted.end_ps)
            columns[name] = cover.within(windows.start_ps, windows.end_ps) - counted_ps
            counted_ps += columns[name]
    return columns


def _activity(label: Label) -> Activity:
    if label.role not in (Role.OP, Role.KERNEL):
        return Activity.COMPUTE
    if communicates(label):
        return Activity.COMMUNICATION
    if (label.category or "").startswith("infeed"):
        return Activity.INPUT
    return Activity.COMPUTE if is_compute(category_of(label), label.op) else Activity.COPY


def _transfers(events: Events, device: str, side: str) -> Stretches:
    found = where(
        events.labelled(lambda label: label.role in (Role.ASYNC, Role.OFFLOADED) and communicates(label))
    )
    found = found[events.unit(found) == events.units.index((device, side))]
    return Stretches(events.start_ps[found], events.end_ps(found), found)


def _launches(events: Events, work: Ints) -> Ints:
    """A TPU's ops have the launch of their program."""
    return nearest_from(work, events.up, ~events.on_device)


def _launched_ps(events: Events, start_ps: Ints, launch: Ints) -> Ints:
    launched_ps = np.full(len(launch), MISSING)
    known = np.flatnonzero(launch >= 0)
    start, end = follow(events.start_ps, launch[known]), events.end_ps(launch[known])
    begins = start_ps[known]
    # A call that outlasts the start of its work, as a blocking copy does, handed it over early.
    launched_ps[known] = np.where(end <= begins, end, np.minimum(start, begins))
    return launched_ps


def _steps(step_rows: pa.Table, device: str, side: str, work: Stretches) -> Stretches:
    rows = rows_where(rows_where(step_rows, "side", side), "device", device) if len(step_rows) else step_rows
    if not len(rows):
        return Stretches(work.start_ps[:1], work.end_ps.max(keepdims=True), np.array([MISSING]))
    start, duration, number = (rows[name].to_numpy() for name in ("start_ps", "duration_ps", "step"))
    period = rows["period_ps"].fill_null(MISSING).to_numpy()
    end = start + np.where(period == MISSING, duration, period)
    is_served = rows["marked_by"][0].as_py() == SERVER
    return Stretches(start, np.minimum(end, start + duration) if is_served else end, number)
