"""The `timeline.json` that TensorFlow 1 draws from its step stats."""

import re
from typing import Any

import msgspec

from profdb.io.source import Source
from profdb.model.arrays import Codes
from profdb.model.devices import device_rows
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness
from profdb.model.tables import Row
from profdb.model.timeline import Label
from profdb.readers.chrome.arguments import text
from profdb.readers.chrome.trace import Kind, Trace
from profdb.readers.shared.xla.names import device_name, traced_step
from profdb.readers.shared.xla.tf1_devices import Devices, step_starts

_COMPUTE, _TENSORS = " Compute", " Tensors"
_DESCRIBED = re.compile(r'(requested_bytes|allocated_bytes): (\d{1,18})|allocator_name: "(.*)"')


class _Node(msgspec.Struct, gc=False):
    name: Any = None
    op: Any = None
    snapshot: Any = None


def wrote(trace: Trace) -> bool:
    return any(
        name == "Allocators" or (name[:1] == "/" and name.endswith(_COMPUTE)) for name in trace.names.values()
    )


def profile_of(trace: Trace, source: Source) -> Profile:
    def device_of(kind: Kind) -> str:
        return trace.process(kind).removesuffix(_COMPUTE)

    ops = trace.where(lambda kind: kind.ph == "X")
    if not len(ops):
        raise ReadError("is a timeline with no ops. Run the step with trace_level=FULL_TRACE.", "empty")
    devices = Devices(device_of(kind) for kind in trace.kinds if kind.ph == "X")
    labels: Codes[Label] = Codes()
    label = trace.label_codes(lambda kind: Label(kind.name), labels)
    for event, node in trace.arguments(ops, _Node):
        kind = trace.kinds[trace.kind[event]]
        label[event] = labels(devices.label(device_of(kind), text(node.name) or kind.name, text(node.op)))
    timeline = trace.timeline(lambda kind: devices.track(device_of(kind), kind.tid), labels, label)
    sources = [
        (device_of(trace.kinds[trace.kind[at]]), at) for at in ops if labels.items[label[at]].op == "_SOURCE"
    ]
    starts = [(device, int(trace.start_ps[at])) for device, at in sources]
    timeline.step_starts = step_starts(traced_step(source.name), starts)
    profile = Profile(Richness.EXPORT, "tensorflow", timeline=timeline, clock=trace.clock())
    profile.format = "tf1-timeline"
    profile.add("devices", device_rows(timeline))
    op_types = {each.op: each.op_type for each in labels.items if each.op_type and not each.kernel}
    profile.add("allocations", _outputs(trace, op_types, min(timeline.step_starts)))
    return profile


def _outputs(trace: Trace, op_types: dict[str | None, str], step: int) -> list[Row]:
    rows = []
    for event, tensor in trace.arguments(trace.where(lambda kind: kind.ph == "O"), _Node):
        kind = trace.kinds[trace.kind[event]]
        description = tensor.snapshot.get("tensor_description") if isinstance(tensor.snapshot, dict) else None
        stated = {
            name or "allocator": int(size) if name else allocator
            for name, size, allocator in _DESCRIBED.findall(text(description) or "")
        }
        if "requested_bytes" not in stated:
            continue
        op, _, slot = kind.name.partition(":")
        rows.append(
            {
                "device": device_name(trace.process(kind).removesuffix(_TENSORS)),
                "step": step,
                "op": op,
                "op_type": op_types.get(op),
                "scope": op,
                "slot": int(slot) if slot.isdecimal() and len(slot) < 9 else 0,
                "time_ps": int(trace.start_ps[event]),
                **stated,
            }
        )
    return rows
