"""Timelines and memory histories as columns. Readers say what events are; ingest relates them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.model import limits
from profdb.model.collectives import Collective
from profdb.model.compiling import COMPILE
from profdb.model.errors import ReadError
from profdb.model.scopes import Place
from profdb.model.tables import Floats, Ints, Mask

NONE = -1
# The host actions of an input pipeline: the step asks for a batch, or a stage makes an element ahead of that.
FETCH, PRODUCE = ("input", "get next batch"), ("input", "produce element")


class TrackKind(IntEnum):
    NESTED = auto()
    # A GPU stream: one event at a time.
    SERIAL = auto()
    # Events overlap without containing each other.
    OVERLAPPING = auto()


class Track(NamedTuple):
    device: str
    side: str
    name: str
    kind: TrackKind = TrackKind.NESTED


class Role(IntEnum):
    OP = auto()
    # Device work. Without an op of its own, it takes the op that launched it.
    KERNEL = auto()
    # A call into the GPU runtime: host work, but not the op that its kernels belong to.
    RUNTIME = auto()
    # An annotation or module. The label's `scope`, if any, is a level of the layer.
    SCOPE = auto()
    # One run of a compiled program or function: a step, if the capture marks none.
    PROGRAM = auto()
    # Takes time from its parent op, and is no op itself.
    UNLISTED = auto()
    # A transfer that overlaps ops. It counts as communication if it is one, and never as op time.
    ASYNC = auto()
    # Runs on a helper core, such as a SparseCore. Like ASYNC, but the op that waits for it is the collective.
    OFFLOADED = auto()
    # A Python call.
    FRAME = auto()
    OTHER = auto()


class Label(NamedTuple):
    """All that events with one name and one meaning have in common."""

    name: str
    role: Role = Role.OTHER
    program: str | None = None
    op: str | None = None
    op_type: str | None = None
    kernel: str | None = None
    category: str | None = None
    duplicate_group: str | None = None
    scope: str | None = None
    source_line: str | None = None
    expression: str | None = None
    # Holds for everything inside the event too.
    phase: str | None = None
    # Recorded by autograd, so forward work unless something around it says otherwise.
    differentiable: bool = False
    # Columns of `op_metrics`, and their amounts for one execution.
    costs: tuple[tuple[str, float], ...] = ()
    # The shapes and types of its inputs, as in `op_shapes`.
    signature: tuple[str, str] | None = None
    # The call of a PyTorch module. Without a `path`, the framework has numbered it by class.
    is_module: bool = False
    # For a span that states its whole place in the model, whatever lies around it: the levels.
    path: tuple[str, ...] = ()
    collective: Collective | None = None
    # Allocates for the op around it, which therefore owns the memory.
    only_allocates: bool = False
    # Steps wait for this event even though it runs on another thread.
    blocks_step: bool = False
    # The stage and action under which `host_op_step_diffs` lists the event.
    host_action: tuple[str, str] | None = None
    # An op that only runs compiled code. The kernels that it launches itself keep their own names.
    is_wrapper: bool = False
    # A kernel's grid and block, as in `kernel_calls`.
    dimensions: tuple[str, str] | None = None
    # A kernel that a graph's replay runs.
    is_replayed: bool = False
    # For such a kernel, from the graph's capture: its place, and whether its op launched the kernel before it too.
    captured_place: Place | None = None
    continues_call: bool = False


def compiling(name: str) -> Label:
    """An op, so that the time of compiling is listed and compared as any other."""
    return Label(name, Role.OP, op=name, op_type=name, category=COMPILE, phase=COMPILE)


class PackedArgs(NamedTuple):
    """A run of events' `arg_members`, which can wait on disk until they are needed."""

    length: int
    unpack: Callable[[], pa.ListArray]


class Instants(NamedTuple):
    """Events without a duration, a meaning or a link, such as a thread pool's marks.

    They can be most of a capture, and no total needs them, so only `events` lists them.
    Each lies on a host's thread, follows an event of that thread, and shares its time with no neighbour.
    """

    total: int
    # For each event of the timeline, its place in a list that has the instants too.
    place: Ints
    # For each run of `Timeline.args`, which covers that list: what gives its instants' `label` and `start_ps`.
    runs: list[Callable[[], pa.RecordBatch]]


class ForwardOps(NamedTuple):
    """Backward ops in rising order, and the forward op of each."""

    backward: Ints
    forward: Ints

    @classmethod
    def of(cls, *links: tuple[Ints, Ints]) -> "ForwardOps":
        """From pairs of those two columns, in any order. A later link replaces an earlier one."""
        nothing = np.zeros(0, np.int32)
        backward, forward = (
            np.concatenate(each)[::-1] for each in zip((nothing, nothing), *links, strict=True)
        )
        backward, last = np.unique(backward, return_index=True)
        return cls(backward, forward[last])


class Stamps(NamedTuple):
    """From each time until the next, a thread is in that line: a position in `LineStamps.names`, or NONE."""

    time_ps: Ints
    line: Ints


class LineStamps(NamedTuple):
    """When the threads of a recording were in which line of the user's code."""

    # As in `source_line`.
    names: list[str]
    by_track: dict[int, Stamps]
    # That of the thread which takes the steps.
    step_track: int


@dataclass
class Timeline:
    """One entry per event in each array. Events refer to each other by position."""

    tracks: list[Track]
    labels: list[Label]
    track: Ints
    label: Ints
    start_ps: Ints
    duration_ps: Ints
    # In the events' order; empty if they have no arguments.
    args: list[PackedArgs] = field(default_factory=list)
    # The event that each one works for: a kernel's launch, a producer's consumer.
    cause: Ints | None = None
    forward: ForwardOps = field(default_factory=ForwardOps.of)
    # Spans whose scope lasts until a later span beside them, and that span.
    brackets: dict[int, int] = field(default_factory=dict)
    # Step markers, and the number of each.
    markers: dict[int, int] = field(default_factory=dict)
    # Where the file itself is one or more steps: each step's number and start.
    step_starts: dict[int, int] = field(default_factory=dict)
    # Starts by the accelerator's own clock: more exact among its ops, but adrift from the host's.
    device_start_ps: Ints | None = None
    # For kernels that started early and waited for the one before: how much of that is cut from their start.
    waited_ps: Ints | None = None
    # For events that stand for several executions.
    occurrences: Ints | None = None
    # The DVFS multiplier; NaN where none is recorded.
    clock_scale: Floats | None = None
    # The thread whose annotations also hold for what other threads do meanwhile, as autograd's does.
    leading_track: int | None = None
    instants: Instants | None = None
    # For the kernels of a graph's replay: a number that rises in the order of their capture. Else MISSING.
    graph_node: Ints | None = None
    # For launches that a graph captured, where the profile names their kernels.
    captured_kernels: dict[int, str] = field(default_factory=dict)
    # Reads the other traces in which this one's graphs may have been captured.
    graph_captures: Callable[[], Iterable["Timeline"]] = tuple
    # By track: the system's id of its thread, where the format states it.
    thread_ids: dict[int, str] = field(default_factory=dict)
    lines: LineStamps | None = None

    def __len__(self) -> int:
        return len(self.label)

    @property
    def length_with_instants(self) -> int:
        return len(self) + (self.instants.total if self.instants else 0)


class Allocator(NamedTuple):
    device: str
    name: str


@dataclass
class MemoryEvents:
    """Allocations and frees in the order in which they happened. MISSING stands for unknown."""

    allocators: list[Allocator]
    allocator: Ints
    time_ps: Ints
    address: Ints
    is_free: Ints
    allocated_bytes: Ints
    requested_bytes: Ints
    in_use_bytes: Ints
    reserved_bytes: Ints | None = None
    lifetime_peak_bytes: Ints | None = None
    # The timeline's event for each, which tells the step and the op around it.
    event: Ints | None = None
    # True for the blocks that were made before the recording began, which stand first and in no order of time.
    is_older: Mask | None = None
    # By allocator: how many of all these events came before its last failed request.
    failed_after: dict[int, int] = field(default_factory=dict)
    # Further columns of `allocations`.
    details: dict[str, pa.Array] = field(default_factory=dict)


def since_first(start: Ints, duration: Ints, unit_ps: int, origin: int | None = None) -> tuple[Ints, Ints]:
    """Starts and durations in picoseconds, counted from `origin` or else from the first start."""
    first, last, most = int(start.min()), int(start.max()), limits.SPAN_PS // unit_ps
    origin = first if origin is None else origin
    if last - origin > most or origin - first > most:
        raise ReadError("is damaged: its times lie more than 53 days apart.")
    return (start - origin) * unit_ps, np.clip(duration, -most, most - 1) * unit_ps


def no_links(length: int) -> Ints:
    return np.full(length, NONE, np.int32)
