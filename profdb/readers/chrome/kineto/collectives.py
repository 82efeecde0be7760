"""The collectives that an event's arguments describe."""

import math
from typing import Any

import msgspec

from profdb.model.arrays import Codes
from profdb.model.tables import Ints
from profdb.model.tensors import dtype_named, size_bytes
from profdb.model.timeline import Collective, Label
from profdb.readers.chrome.arguments import integer, text
from profdb.readers.chrome.kineto.labels import is_device_work, is_host_collective
from profdb.readers.chrome.trace import Kind, Trace


class _Message(msgspec.Struct, gc=False):
    kind: Any = msgspec.field(name="Collective name", default=None)
    sent: Any = msgspec.field(name="In msg nelems", default=None)
    received: Any = msgspec.field(name="Out msg nelems", default=None)
    dtype: Any = None
    group_size: Any = msgspec.field(name="Group size", default=None)
    group_name: Any = msgspec.field(name="Process Group Name", default=None)
    dims: Any = msgspec.field(name="Input Dims", default=None)
    types: Any = msgspec.field(name="Input type", default=None)


def add_collectives(trace: Trace, labels: Codes[Label], label: Ints, only_group_size: int | None) -> None:
    for event, message in trace.arguments(trace.where(_may_communicate), _Message):
        plain = labels.items[label[event]]
        kind = text(message.kind) or (None if plain.kernel else plain.name.partition(":")[2])
        if kind and kind not in ("wait", "init"):
            group_size = integer(message.group_size) or only_group_size
            collective = Collective(kind, text(message.group_name), group_size, _size_bytes(message))
            label[event] = labels(plain._replace(collective=collective))


def _may_communicate(kind: Kind) -> bool:
    return is_host_collective(kind) or (is_device_work(kind) and "ccl" in kind.name[:40].lower())


def _size_bytes(message: _Message) -> int | None:
    """The larger of the two buffers, which is what NCCL's own tests call the size."""
    elements, dtype = max(integer(message.sent) or 0, integer(message.received) or 0), text(message.dtype)
    if not elements:
        try:
            elements, dtype = math.prod(int(size) for size in message.dims[0][:20]), text(message.types[0])
        except (LookupError, TypeError, ValueError, OverflowError):
            return None
    return integer(size_bytes(elements, dtype_named(dtype or ""))) or None
