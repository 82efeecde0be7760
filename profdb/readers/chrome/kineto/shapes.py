"""The shapes that `record_shapes=True` writes, and the costs that follow from them."""

from collections import defaultdict
from math import prod
from typing import Any

import msgspec
import numpy as np

from profdb.model import costs
from profdb.model.arrays import Codes
from profdb.model.tables import Ints
from profdb.model.tensors import Tensor, dtype_named, signature
from profdb.model.timeline import Label, Role
from profdb.model.torch_costs import Call, cost_of, needs_settings
from profdb.readers.chrome.arguments import first_with_same_lists, integer, parsed
from profdb.readers.chrome.trace import Trace

_NOTHING = msgspec.Raw(b"null")
_MOST_ARGUMENTS, _MOST_AXES = 1000, 64
_OLD_BACKWARD, _OLD_FORWARD = "aten::cudnn_convolution_backward", "aten::cudnn_convolution"
_decode = msgspec.json.Decoder(float_hook=float).decode


class _Recorded(msgspec.Struct, gc=False):
    dims: msgspec.Raw = msgspec.field(name="Input Dims", default=_NOTHING)
    old_dims: msgspec.Raw = msgspec.field(name="Input dims", default=_NOTHING)
    types: msgspec.Raw = msgspec.field(name="Input type", default=_NOTHING)
    concrete: msgspec.Raw = msgspec.field(name="Concrete Inputs", default=_NOTHING)
    strides: msgspec.Raw = msgspec.field(name="Input Strides", default=_NOTHING)
    # What the compiler counted for a kernel that it generated.
    kernel_flop: Any = None


def add_shapes(trace: Trace, labels: Codes[Label], label: Ints) -> None:
    is_op = np.array([each.role == Role.OP for each in labels.items])
    has_settings = [needs_settings(each.name) for each in labels.items]
    known: dict[tuple[int, bytes, bytes, bytes], int] = {}
    convolutions: dict[int, Call] = {}
    ops = np.flatnonzero(is_op[label])
    # Most calls repeat an earlier one, and need no parsing.
    alike = first_with_same_lists(trace.args, ops, label)
    for events, recorded in parsed(trace.args, ops[alike == ops], _Recorded, "Input [Dd]ims|kernel_flop"):
        codes = []
        for code, each in zip(label[events].tolist(), recorded, strict=True):
            dims = each.old_dims if each.dims is _NOTHING else each.dims
            key = code, bytes(dims), bytes(each.types), bytes(each.concrete) if has_settings[code] else b""
            if (shaped := known.get(key)) is None:
                call = _call(
                    _decode(dims), _decode(each.types), _decode(each.strides), _decode(each.concrete)
                )
                shaped = known[key] = labels(_shaped(labels.items[code], call, integer(each.kernel_flop)))
                if labels.items[code].name.startswith(_OLD_FORWARD) and call.concrete is None:
                    convolutions[shaped] = call
            codes.append(shaped)
        label[events] = codes
    label[ops] = label[alike]
    if convolutions:
        _complete_old_convolutions(trace, labels, label, convolutions)


def _shaped(label: Label, call: Call, stated_flops: int | None = None) -> Label:
    cost = cost_of(label.name, call)
    if stated_flops:
        dtype = call.tensors[0].dtype if call.tensors else None
        cost = costs.multiplying(stated_flops / 2, dtype)._replace(bytes_accessed=cost.bytes_accessed)
    return label._replace(signature=signature(call.tensors), costs=cost.amounts)


def _call(dims: Any, types: Any, strides: Any, concrete: Any) -> Call:
    dims, types, strides = (
        each[:_MOST_ARGUMENTS] if isinstance(each, list) else [] for each in (dims, types, strides)
    )
    arguments: list[Tensor | None] = []
    tensors: list[Tensor] = []
    for at, sizes in enumerate(dims):
        dtype = dtype_named(str(types[at])) if at < len(types) else None
        is_list = isinstance(sizes, list) and bool(sizes) and isinstance(sizes[0], list)
        own = [_tensor(each, None, None) for each in sizes[:_MOST_ARGUMENTS]] if is_list else []
        arguments.append(
            None if is_list else _tensor(sizes, dtype, strides[at] if at < len(strides) else None)
        )
        tensors += filter(None, own or arguments[-1:])
    return Call(arguments, tensors, concrete)


def _tensor(sizes: Any, dtype: str | None, strides: Any) -> Tensor | None:
    """None for an argument that is no tensor, or whose shape is only partly known."""
    if not isinstance(sizes, list) or len(sizes) > _MOST_AXES or not (sizes or dtype):
        return None
    shape = tuple(size for size in map(integer, sizes) if size is not None and size >= 0)
    if len(shape) < len(sizes):
        return None
    if isinstance(strides, list) and len(strides) == len(shape) and 0 in strides:
        return Tensor(shape, dtype, prod(size for size, stride in zip(shape, strides, strict=True) if stride))
    return Tensor(shape, dtype)


def _complete_old_convolutions(
    trace: Trace, labels: Codes[Label], label: Ints, calls: dict[int, Call]
) -> None:
    """Only the whole backward op shows the input, the output and the weight together."""
    events = np.flatnonzero(np.isin(label, list(calls)))
    wholes = {code: call.tensors for code, call in calls.items() if labels.items[code].name == _OLD_BACKWARD}
    outputs: dict[tuple[Tensor, ...], set[Tensor]] = defaultdict(set)
    for tensors in wholes.values():
        outputs[tuple(tensors[0:3:2])].update(tensors[1:2])
    latest: dict[str, list[Tensor]] = {}
    for event in events[np.lexsort((-trace.duration_ps[events], trace.start_ps[events]))].tolist():
        code, thread = int(label[event]), trace.kinds[trace.kind[event]].tid
        own, call = labels.items[code], calls[code]
        results = list(outputs[tuple(call.tensors[:2])]) if own.name == _OLD_FORWARD else []
        if code in wholes:
            latest[thread] = call.tensors
        elif own.name == f"{_OLD_BACKWARD}_weight" and latest.get(thread, [])[1::-1] == call.tensors[:2]:
            results = latest[thread][2:3]
        if len(results) == 1:
            label[event] = labels(_shaped(own, call._replace(result=results[0])))
