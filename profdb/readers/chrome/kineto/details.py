"""Labels that depend on an event's arguments: flops, collectives, and what autograd recorded."""

import math
import re
from typing import Any

import msgspec
import numpy as np

from profdb.model.arrays import Codes
from profdb.model.tables import Ints
from profdb.model.timeline import Collective, Label
from profdb.readers.chrome.arguments import integer, text
from profdb.readers.chrome.kineto.flops import COUNTED_OPS, flops_of
from profdb.readers.chrome.kineto.labels import is_device_work, is_host_collective, is_host_work
from profdb.readers.chrome.trace import Kind, Trace

_ELEMENT_BYTES = {
    1: r"byte|char|bool|.*float8.*|u?int8|(un)?signed char",
    2: r"short( int)?|(c10::)?(half|bfloat16)|float16",
    4: r"int|float|float32|int32",
    8: r"long( int)?|double|int64|complexfloat",
}
_NOTHING = msgspec.Raw(b"null")


class _Shapes(msgspec.Struct, gc=False):
    dims: msgspec.Raw = msgspec.field(name="Input Dims", default=_NOTHING)
    old_dims: msgspec.Raw = msgspec.field(name="Input dims", default=_NOTHING)
    concrete: msgspec.Raw = msgspec.field(name="Concrete Inputs", default=_NOTHING)


class _Message(msgspec.Struct, gc=False):
    kind: Any = msgspec.field(name="Collective name", default=None)
    sent: Any = msgspec.field(name="In msg nelems", default=None)
    received: Any = msgspec.field(name="Out msg nelems", default=None)
    dtype: Any = None
    group_size: Any = msgspec.field(name="Group size", default=None)
    group_name: Any = msgspec.field(name="Process Group Name", default=None)
    dims: Any = msgspec.field(name="Input Dims", default=None)
    types: Any = msgspec.field(name="Input type", default=None)


def add_flops(trace: Trace, labels: Codes[Label], label: Ints) -> None:
    known: dict[tuple[int, bytes, bytes], int] = {}
    decode = msgspec.json.Decoder(float_hook=float).decode
    counted = trace.where(lambda kind: kind.name in COUNTED_OPS and is_host_work(kind))
    for event, shapes in trace.arguments(counted, _Shapes):
        dims = shapes.old_dims if shapes.dims is _NOTHING else shapes.dims
        key = int(label[event]), bytes(dims), bytes(shapes.concrete)
        if key not in known:
            plain = labels.items[key[0]]
            flops = flops_of(plain.name, decode(key[1]), decode(key[2]))
            known[key] = labels(plain._replace(costs=(("flops", flops),)) if flops else plain)
        label[event] = known[key]


def mark_differentiable(labels: Codes[Label], label: Ints, forward_ops: Ints) -> None:
    codes, code = np.unique(label[forward_ops], return_inverse=True)
    marked = [labels(labels.items[each]._replace(differentiable=True)) for each in codes.tolist()]
    label[forward_ops] = np.array(marked, np.int32)[code]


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
    sizes = (size for size, names in _ELEMENT_BYTES.items() if re.fullmatch(names, (dtype or "").lower()))
    return integer(elements * next(sizes, 0)) or None
