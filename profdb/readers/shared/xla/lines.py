"""The lines of XLA's profiler and the events on them, in an XSpace, a TPU `Trace` and `trace.json.gz`."""

import math
import re
from enum import IntEnum, auto
from typing import NamedTuple

from profdb.model.collectives import instruction_collective
from profdb.model.compiling import is_compiling
from profdb.model.kernels import function_name
from profdb.model.profile import CPU
from profdb.model.tensors import Tensor, dtype_named, signature
from profdb.model.timeline import PRODUCE, Label, Role, Track, TrackKind, compiling
from profdb.readers.shared.xla.names import (
    device_name,
    framework_op,
    instruction_name,
    is_framework_op,
    opcode,
)

CALLBACK = "CompleteCallbacks"
# Runs the function of a tf.data stage, such as a map.
DATA_FUNCTION = "InstantiatedCapturedFunction::"


class Line(IntEnum):
    THREAD = auto()
    STREAM = auto()
    OPS = auto()
    ASYNC_OPS = auto()
    SPARSE_CORE_OPS = auto()
    MODULES = auto()
    STEPS = auto()
    # Samples of counters, or the time of the ops again under other names.
    OTHER = auto()


_TPU_LINES = {
    "XLA Ops": Line.OPS,
    "Async XLA Ops": Line.ASYNC_OPS,
    "XLA Modules": Line.MODULES,
    "Steps": Line.STEPS,
}
_DERIVED_LINES = re.compile(
    r"(TensorFlow |Framework )?Name Scope|(TensorFlow|Framework|Host Offload) Ops|Source code|Launch Stats|"
    r"XLA TraceMe|Scalar Unit|TC Overlay|Sparse Core|.*[Cc]ounters"
)
_STREAM = re.compile(r"[Ss]tream|-?\d*$")
_SPARSE_CORE = re.compile(r" (SparseCore\b.*)")
_TRACK_KINDS = {Line.STREAM: TrackKind.SERIAL, Line.ASYNC_OPS: TrackKind.OVERLAPPING}
_ROLES = {Line.OPS: Role.OP, Line.ASYNC_OPS: Role.ASYNC, Line.SPARSE_CORE_OPS: Role.OFFLOADED}
_COMMAND_BUFFER = re.compile(r"command_buffer([._]\d+)*")
_SHAPE = re.compile(r"\b(\w{2,20})\[([\d,]{0,200})\]")


class Place(NamedTuple):
    track: Track
    line: Line


def line_place(device: str | None, name: str, unknown: Line = Line.OTHER) -> Place:
    """`device` is the plane's, such as `TPU:0 SparseCore 1`. `unknown` is for a TPU's unlisted lines."""
    if device is None:
        return Place(Track(CPU, "host", name), Line.THREAD)
    if core := _SPARSE_CORE.search(device):
        line = Line.SPARSE_CORE_OPS if name in ("Sparse Core Ops", "XLA Ops") else Line.OTHER
        device, name = device[: core.start()], f"{core[1]}: {name}"
    elif device.startswith("GPU"):
        line = Line.STREAM if _STREAM.match(name) else Line.OTHER
    else:
        line = _TPU_LINES.get(name, Line.OTHER if _DERIVED_LINES.match(name) else unknown)
    return Place(Track(device, "device", name, _TRACK_KINDS.get(line, TrackKind.NESTED)), line)


def viewer_place(process: str, thread: str) -> Place:
    """In the trace viewer's formats, whose older lines have other names."""
    is_device = "/device:" in process or process.startswith(("TPU", "/gpu:", "/tpu:"))
    device = device_name(process) if is_device else None
    if device is None or device == CPU:
        return line_place(None, thread)
    core = _SPARSE_CORE.search(process)
    place = line_place(device + (core[0] if core else ""), thread, Line.OPS)
    # The viewer also marks a GPU's steps and programs. An XSpace does so on the host.
    is_marked = place.line == Line.OTHER and not core and _TPU_LINES.get(thread) in (Line.MODULES, Line.STEPS)
    return place._replace(line=_TPU_LINES[thread]) if is_marked else place


def viewer_label(
    line: Line, name: str, tf_op: str | None = None, hlo_op: str | None = None, category: str | None = None
) -> Label:
    """A trace of unknown origin is read this way too, so any event on a thread is an op."""
    tf_op = tf_op or (name if is_framework_op(name) else None)
    if line != Line.THREAD:
        return device_label(line, name, tf_op, hlo_op, category)
    label = host_label(tf_op if tf_op and not hlo_op and is_framework_op(tf_op) else name, hlo_op)
    if label != Label(name) and not hlo_op:
        return label._replace(name=name)
    scope, op_type = framework_op(tf_op)
    op_type = op_type or label.op_type or name
    return Label(name, Role.OP, op=label.op or scope or name, op_type=op_type, scope=scope)


def host_label(name: str, hlo_op: str | None) -> Label:
    if name.startswith("$"):
        return Label(name, Role.FRAME)
    if is_compiling(name):
        return compiling(name)
    if hlo_op is not None:
        op = hlo_op.rpartition("::")[2]
        return Label(name, Role.OP, op=op, op_type=opcode(op, None))
    if name.startswith("Iterator::"):
        op, kind = re.sub(r"\[\d+]", "", name), "Iterator::" + name.rpartition("::")[2]
        return Label(name, Role.OP, op=op, op_type=kind, category="input", phase="input")
    if is_framework_op(name):
        scope, op_type = framework_op(name)
        stage = re.match(r"(Infeed|Outfeed)(Enqueue|Dequeue)", op_type or "")
        action = (stage[1].lower(), stage[2].lower()) if stage else None
        return Label(
            name, Role.OP, op=scope, op_type=op_type, scope=scope, blocks_step=True, host_action=action
        )
    if function := re.fullmatch(r"(?:Pjit|Pmap)Function\((?:jit\()?([^()]*)\)+", name):
        return Label(name, Role.PROGRAM, program="jit_" + re.sub(r"[^\w.\-]", "_", function[1]).rstrip("_"))
    if name in ("SessionRun", "FunctionRun") or name.startswith("EagerLocalExecute: __inference"):
        return Label(name, Role.PROGRAM)
    if name == CALLBACK:
        return Label(name, host_action=("outfeed", "result callback"))
    if name.endswith("Produce"):
        return Label(name, host_action=PRODUCE)
    if name.startswith(DATA_FUNCTION):
        return Label(name, phase="input")
    return Label(name, blocks_step=name.startswith("IteratorGetNext"))


def device_label(line: Line, name: str, tf_op: str | None, hlo_op: str | None, category: str | None) -> Label:
    scope, op_type = framework_op(tf_op)
    if line == Line.MODULES:
        return Label(name, Role.PROGRAM, program=name)
    if line == Line.STREAM:
        op = hlo_op.rpartition("::")[2] if hlo_op else scope
        if op and _COMMAND_BUFFER.fullmatch(op):
            # A CUDA graph runs many instructions. XLA names a kernel of its own after its instruction.
            op = re.sub(r"_(\d+)$", r".\1", name) if re.search("fusion|^wrapped_", name) else name
            op_type = opcode(function_name(op), None)
        elif op and hlo_op:
            op_type = op_type or opcode(op, None)
        return Label(name, Role.KERNEL, op=op, op_type=op_type, kernel=name, scope=scope)
    if line not in _ROLES:
        return Label(name)
    op, expression = instruction_name(name), name if " = " in name else None
    result, operands = _shapes_in(op, expression) if expression else ([], [])
    return Label(
        name,
        _ROLES[line],
        op=op,
        op_type=op_type or opcode(op, name),
        category=category,
        scope=scope,
        expression=expression,
        signature=signature(operands),
        collective=instruction_collective(
            op, opcode(op, name), _bytes(operands), _bytes(result), _group_size(name)
        )
        if expression
        else None,
    )


def _group_size(expression: str) -> int | None:
    """Groups are written out, as in `{{0,1},{2,3}}`, or as a shape, or as the axes of a mesh."""
    groups = expression.partition("replica_groups=")[2]
    if listed := re.match(r"\{\{([\d,]+)}", groups):
        return listed[1].count(",") + 1
    if shaped := re.match(r"\[\d+,(\d{1,9})]", groups):
        return int(shaped[1])
    if mesh := re.match(r"mesh\[([^]]{1,500})][^{]{0,200}\{([^}:]{1,500})}", groups):
        sizes = dict(re.findall(r"'(\w+)'=(\d{1,9})", mesh[1]))
        return math.prod(int(sizes.get(axis, 0)) for axis in re.findall(r"'(\w+)'", mesh[2]))
    return None


def _shapes_in(op: str, expression: str) -> tuple[list[Tensor], list[Tensor]]:
    """An instruction's results and operands, from its text."""
    result, _, rest = expression.partition(f" {opcode(op, expression)}(")
    return tensors_in(result), tensors_in(re.split(r"\), \w+=", rest, maxsplit=1)[0])


def tensors_in(text: str) -> list[Tensor]:
    return [
        Tensor(tuple(int(size) for size in sizes.split(",") if size), dtype_named(dtype))
        for dtype, sizes in _SHAPE.findall(text)
    ]


def _bytes(tensors: list[Tensor]) -> int:
    return sum(tensor.size_bytes for tensor in tensors)
