"""What a trace states of each kernel's launch: its grid and block, and its place in a graph."""

from typing import Any

import msgspec

from profdb.model import graphs
from profdb.model.arrays import Codes
from profdb.model.kernels import dimensions_of
from profdb.model.tables import MISSING, Ints
from profdb.model.timeline import Label, Timeline
from profdb.readers.chrome.arguments import first_with_same_lists, text
from profdb.readers.chrome.kineto.labels import is_device_work, is_runtime
from profdb.readers.chrome.trace import Trace


class _Dimensions(msgspec.Struct, gc=False):
    grid: Any = None
    block: Any = None


class _Node(msgspec.Struct, gc=False):
    node: Any = msgspec.field(name="graph node id", default=None)


class _Launch(msgspec.Struct, gc=False):
    kernel: Any = None


def add_dimensions(trace: Trace, labels: Codes[Label], label: Ints) -> None:
    kernels = trace.where(is_device_work)
    alike = first_with_same_lists(trace.args, kernels, label)
    for kernel, stated in trace.arguments(kernels[alike == kernels], _Dimensions, having='"grid"'):
        if isinstance(stated.grid, list) and isinstance(stated.block, list):
            dimensions = dimensions_of(stated.grid, stated.block)
            label[kernel] = labels(labels.items[label[kernel]]._replace(dimensions=dimensions))
    label[kernels] = label[alike]


def add_graphs(trace: Trace, timeline: Timeline) -> None:
    if any(graphs.REPLAYS.match(kind.name) for kind in trace.kinds):
        [node] = trace.numbers(trace.where(is_device_work), _Node, having="graph node id")
        timeline.graph_node = node if (node != MISSING).any() else None
    if any(graphs.BEGINS_CAPTURE.match(kind.name) for kind in trace.kinds):
        launches = trace.arguments(trace.where(is_runtime), _Launch, having='"kernel"')
        timeline.captured_kernels = {event: name for event, its in launches if (name := text(its.kernel))}
