"""Labels that depend on an event's arguments: flops, and what autograd recorded."""

import msgspec
import numpy as np

from profdb.model.arrays import Codes
from profdb.model.tables import Ints
from profdb.model.timeline import Label
from profdb.readers.chrome.kineto.flops import COUNTED_OPS, flops_of
from profdb.readers.chrome.kineto.labels import is_host_work
from profdb.readers.chrome.trace import Trace

_NOTHING = msgspec.Raw(b"null")


class _Shapes(msgspec.Struct, gc=False):
    dims: msgspec.Raw = msgspec.field(name="Input Dims", default=_NOTHING)
    old_dims: msgspec.Raw = msgspec.field(name="Input dims", default=_NOTHING)
    concrete: msgspec.Raw = msgspec.field(name="Concrete Inputs", default=_NOTHING)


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
