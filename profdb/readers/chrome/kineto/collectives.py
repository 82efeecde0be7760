"""The collectives that an event's arguments describe."""

import math
import re
from itertools import chain
from typing import Any

import msgspec

from profdb.model.arrays import Codes
from profdb.model.categories import COMMUNICATION
from profdb.model.collectives import Collective, collective_kind, gathered_bytes
from profdb.model.tables import Ints
from profdb.model.tensors import dtype_named, size_bytes
from profdb.model.timeline import Label
from profdb.readers.chrome.arguments import integer, text
from profdb.readers.chrome.kineto.labels import is_device_work, is_host_collective
from profdb.readers.chrome.trace import Trace

_KIND_KEY = "Collective name"
# These backends move the data in the thread whose event it is.
_HOST_BACKENDS = ("gloo:", "mpi:")


class _Message(msgspec.Struct, gc=False):
    kind: Any = msgspec.field(name=_KIND_KEY, default=None)
    sent: Any = msgspec.field(name="In msg nelems", default=None)
    received: Any = msgspec.field(name="Out msg nelems", default=None)
    dtype: Any = None
    group_size: Any = msgspec.field(name="Group size", default=None)
    group_name: Any = msgspec.field(name="Process Group Name", default=None)
    sender: Any = msgspec.field(name="Src Rank", default=None)
    receiver: Any = msgspec.field(name="Dst Rank", default=None)
    dims: Any = msgspec.field(name="Input Dims", default=None)
    types: Any = msgspec.field(name="Input type", default=None)


def add_collectives(trace: Trace, labels: Codes[Label], label: Ints, only_group_size: int | None) -> None:
    for event, message in chain(
        trace.arguments(trace.where(is_host_collective), _Message),
        trace.arguments(trace.where(is_device_work), _Message, having=_KIND_KEY),
    ):
        plain = labels.items[label[event]]
        # An autograd function that is named after a collective has other arguments than the message.
        library_op = re.fullmatch(r"\w+::?_*(\w[^:]*?)_*", plain.name[:200])
        kind = text(message.kind) or (library_op[1] if library_op else None)
        if kind in ("wait", "init") or (plain.kernel and not message.kind):
            continue
        group_size = integer(message.group_size) or only_group_size
        collective = Collective(
            kind,
            text(message.group_name),
            group_size,
            integer(_stated_bytes(message) or _argument_bytes(message, kind, group_size)) if kind else None,
            only_enqueues=not plain.kernel and not plain.name.startswith(_HOST_BACKENDS),
            peer=integer({"send": message.receiver, "recv": message.sender}.get(kind or "")),
        )
        label[event] = labels(plain._replace(collective=collective, category=plain.category or COMMUNICATION))


def _stated_bytes(message: _Message) -> int:
    elements = max(integer(message.sent) or 0, integer(message.received) or 0, 0)
    return size_bytes(elements, dtype_named(text(message.dtype) or ""))


def _argument_bytes(message: _Message, kind: str, group_size: int | None) -> int | None:
    if not (isinstance(message.dims, list) and isinstance(message.types, list)):
        return None
    tensors = [
        size_bytes(
            math.prod(max(integer(size) or 0, 0) for size in dims[:20]), dtype_named(text(dtype) or "")
        )
        for place, (dims, dtype) in enumerate(zip(message.dims, message.types, strict=False))
        if isinstance(dims, list) and (dims or not place)
    ]
    if not (tensors := [size for size in tensors if size]):
        return None
    is_input_only = len(tensors) == 1 and collective_kind(kind) == "all_gather"
    return gathered_bytes(tensors[0], group_size) if is_input_only else max(tensors)
