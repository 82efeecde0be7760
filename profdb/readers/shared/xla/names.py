"""How TensorFlow and XLA write the names of devices and ops."""

import re
from typing import NamedTuple

_DEVICE = re.compile(r"(?:^|[/:_ ])(?:xla_)?(gpu|tpu|cpu)(?:[:_](\d+))?", re.IGNORECASE)
_FRAMEWORK_OP = re.compile(r"([A-Za-z0-9._][\w.\-/>]*):([A-Z_]\w*)")
_OPCODE = re.compile(r"[\])}] ([a-z][\w\-]*)\(")


class FrameworkOp(NamedTuple):
    scope: str | None
    op_type: str | None


def device_name(text: str) -> str | None:
    """`GPU:1` for `/job:worker/task:0/device:GPU:1/stream:7`, `gpu_1_outputs.txt` or `GPU_1_bfc`."""
    found = _DEVICE.search(text)
    if found is None:
        return None
    kind = found[1].upper()
    return kind if kind == "CPU" or found[2] is None else f"{kind}:{found[2]}"


def framework_op(text: str | None) -> FrameworkOp:
    """Split a `tf_op` or a provenance, which is `name:Type`. JAX leaves the type empty."""
    name, colon, op_type = (text or "").rpartition(":")
    if not colon or (op_type and not op_type.isidentifier()):
        return FrameworkOp(text or None, None)
    return FrameworkOp(name if name not in ("", "XlaModule") else None, op_type or None)


def is_framework_op(name: str) -> bool:
    return _FRAMEWORK_OP.fullmatch(name) is not None


def instruction_name(text: str) -> str:
    """`fusion.1` for `%fusion.1`, and for the instruction's whole text."""
    return text.partition(" = ")[0].removeprefix("%")


def opcode(name: str, expression: str | None) -> str:
    """From the instruction's text, else from its name."""
    found = _OPCODE.search(expression or "")
    return found[1] if found else name.partition(".")[0] or name


def traced_step(file_name: str) -> int:
    """The number that ends a name such as `timeline_at_step_61.json`; else zero."""
    found = re.search(r"[_\-](\d{1,15})(\.[a-z]+)*$", file_name)
    return int(found[1]) if found else 0
