"""The tracks of TensorBoard's trace viewer, which both TPU `Trace` messages and `trace.json.gz` hold."""

from profdb.model.profile import CPU
from profdb.model.tables import Row
from profdb.model.timeline import Label, Role, Track, TrackKind
from profdb.readers.shared.names import device_name, framework_op, instruction_name, is_framework_op, opcode

STEPS = "Steps"
# These repeat the time of the ops under other names.
DERIVED_LINES = (
    *(
        STEPS,
        "TensorFlow Ops",
        "TensorFlow Name Scope",
        "Framework Ops",
        "Framework Name Scope",
        "Name Scope",
    ),
    *("Source code", "Launch Stats", "XLA TraceMe", "Host Offload Ops", "Scalar Unit", "TC Overlay"),
)


def viewer_track(process: str, thread: str) -> Track:
    device = (
        device_name(process)
        if "/device:" in process or process.startswith(("TPU", "/gpu:", "/tpu:"))
        else None
    )
    if device in (None, CPU):
        return Track(CPU, "host", thread)
    if thread.startswith("Stream #"):
        return Track(device, "device", thread, TrackKind.SERIAL)
    return Track(
        device, "device", thread, TrackKind.OVERLAPPING if thread.startswith("Async") else TrackKind.NESTED
    )


def device_rows(tracks: list[Track]) -> list[Row]:
    """For formats that name their devices and say no more about them."""
    devices = dict.fromkeys(track.device for track in tracks if track.side == "device") or [CPU]
    return [{"device": name, "device_type": name.partition(":")[0]} for name in devices]


def viewer_label(
    track: Track, name: str, tf_op: str | None = None, hlo_op: str | None = None, category: str | None = None
) -> Label:
    scope, op_type = framework_op(tf_op or (name if is_framework_op(name) else None))
    if track.side == "host":
        if name.startswith("$"):
            return Label(name, Role.FRAME)
        op = hlo_op or scope or name
        return Label(
            name, Role.OP, op=op, op_type=op_type or (opcode(hlo_op, None) if hlo_op else name), scope=scope
        )
    if track.name == "XLA Modules":
        return Label(name, Role.PROGRAM, program=name)
    if track.kind == TrackKind.SERIAL:
        op_type = op_type or (hlo_op and opcode(hlo_op, None))
        return Label(name, Role.KERNEL, op=hlo_op or scope, op_type=op_type, kernel=name, scope=scope)
    if track.name.startswith(DERIVED_LINES) or track.device.startswith("GPU"):
        return Label(name)
    op, role = instruction_name(name), Role.ASYNC if track.kind == TrackKind.OVERLAPPING else Role.OP
    return Label(name, role, op=op, op_type=op_type or opcode(op, name), scope=scope, category=category)
