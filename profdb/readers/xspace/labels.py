"""What each line of a plane holds, and what each event on it is."""

import re
from collections import Counter
from enum import IntEnum, auto
from typing import NamedTuple

from google.protobuf.message import DecodeError

from profdb.model.timeline import PRODUCE, Collective, Label, Role
from profdb.readers.protos import message_class
from profdb.readers.shared.names import framework_op, instruction_name, is_framework_op, opcode
from profdb.readers.shared.viewer import DERIVED_LINES, STEPS
from profdb.readers.xspace.hlo import Programs
from profdb.readers.xspace.planes import EventMetadata, Plane, Value, as_number, signed

# The stats of an event that decide its label.
NAMING_STATS = ("hlo_op", "hlo_module", "program_id", "tf_op", "level 0", "name")
LAUNCH, CALLBACK = "DoEnqueueProgram", "CompleteCallbacks"
# Runs the function of a tf.data stage, such as a map.
DATA_FUNCTION = "InstantiatedCapturedFunction::"
_FIRST_DERIVED_ID, _DERIVED_IDS = 0xDEADBEEF, 390
_READ, _HBM = 1, 1
_ON_CHIP = {2: "cmem", 3: "vmem"}
_COLLECTIVE = re.compile(r"all-(reduce|gather|to-all)|reduce-scatter|collective-")


class Line(IntEnum):
    THREAD = auto()
    STREAM = auto()
    OPS = auto()
    ASYNC_OPS = auto()
    MODULES = auto()
    STEPS = auto()
    OTHER = auto()


class Naming(NamedTuple):
    """All that decides an event's label."""

    line: int
    metadata_id: int
    is_launch: bool
    own_stats: tuple[tuple[str, str], ...]


_TPU_LINES = {
    "XLA Ops": Line.OPS,
    "Sparse Core Ops": Line.OPS,
    "Async XLA Ops": Line.ASYNC_OPS,
    "XLA Modules": Line.MODULES,
    "Sparse Core Modules": Line.MODULES,
    STEPS: Line.STEPS,
    "Sparse Core Steps": Line.STEPS,
}


def line_kind(plane: Plane, line_id: int, name: str) -> Line:
    if plane.device is None:
        return Line.THREAD
    if not plane.device.startswith("GPU"):
        return _TPU_LINES.get(name, Line.OTHER)
    derived = 0 <= (line_id & 0xFFFFFFFF) - _FIRST_DERIVED_ID < _DERIVED_IDS
    return Line.OTHER if derived or name.startswith((*DERIVED_LINES, "XLA ")) else Line.STREAM


class Labeller:
    def __init__(self, plane: Plane, programs: Programs) -> None:
        self._plane, self._programs = plane, programs
        names = plane.event_names.values()
        self._names_functions = any(name.startswith("EagerLocalExecute: __inference") for name in names)
        self._has_symbols = "symbol_id" in plane.stat_names.values()
        self._module_names = {
            signed(int(found[1])): name
            for name in (names if plane.device else ())
            if name.endswith(")") and (found := re.fullmatch(r"[^ (]+\((-?\d{1,20})\)", name))
        }

    def label(self, naming: Naming) -> Label:
        line, metadata = Line(naming.line), self._plane.event_metadata(naming.metadata_id)
        stats = metadata.stats | dict(naming.own_stats)
        if line == Line.THREAD:
            # A launch repeats its kernel's name and stats.
            return Label(metadata.name) if naming.is_launch else self._host(metadata, stats)
        if line == Line.STREAM:
            return self._kernel(metadata.name, stats)
        if line in (Line.OPS, Line.ASYNC_OPS):
            return self._tpu_op(metadata, stats, line)
        if line == Line.MODULES:
            return Label(metadata.name, Role.PROGRAM, program=metadata.name)
        return Label(metadata.name)

    def _host(self, metadata: EventMetadata, stats: dict[str, Value]) -> Label:
        name = metadata.name
        if name.startswith("$"):
            return Label(name, Role.FRAME)
        if "hlo_op" in stats:
            return self._with_hlo(Label(name, Role.OP), stats)
        if name.startswith("Iterator::"):
            op, kind = re.sub(r"\[\d+]", "", name), "Iterator::" + name.rpartition("::")[2]
            return Label(name, Role.OP, op=op, op_type=kind, category="input", phase="input")
        if is_framework_op(name):
            scope, op_type = framework_op(name)
            stage = re.match(r"(Infeed|Outfeed)(Enqueue|Dequeue)", op_type or "")
            return Label(
                name,
                Role.OP,
                op=scope,
                op_type=op_type,
                scope=scope,
                blocks_step=True,
                host_action=(stage[1].lower(), stage[2].lower()) if stage else None,
            )
        if function := re.fullmatch(r"(?:Pjit|Pmap)Function\((?:jit\()?([^()]*)\)+", name):
            return Label(
                name, Role.PROGRAM, program="jit_" + re.sub(r"[^\w.\-]", "_", function[1]).rstrip("_")
            )
        runs_graph = name == "SessionRun" or (name == "FunctionRun" and not self._names_functions)
        if runs_graph or name.startswith("EagerLocalExecute: __inference"):
            return Label(name, Role.PROGRAM)
        if name == CALLBACK:
            return Label(name, host_action=("outfeed", "result callback"))
        if name.endswith("Produce"):
            return Label(name, host_action=PRODUCE)
        if name.startswith(DATA_FUNCTION):
            return Label(name, phase="input")
        return Label(name, blocks_step=name.startswith("IteratorGetNext"))

    def _kernel(self, name: str, stats: dict[str, Value]) -> Label:
        scope, op_type = framework_op(_text(stats, "tf_op") or _text(stats, "level 0"))
        label = Label(name, Role.KERNEL, op=scope, op_type=op_type, kernel=name, scope=scope)
        return self._with_hlo(label, stats) if stats.get("hlo_op") else label

    def _with_hlo(self, label: Label, stats: dict[str, Value]) -> Label:
        op = str(stats["hlo_op"]).rpartition("::")[2]
        label = label._replace(program=self._program(stats), op=op, scope=_text(stats, "name") or label.scope)
        found = self._programs.instruction(_program_id(stats), op)
        if found is None:
            return label._replace(op_type=label.op_type or opcode(op, None))
        amounts = {name: getattr(found, name) for name in ("flops", "normalized_flops", "bytes_accessed")}
        return label._replace(
            op_type=label.op_type or found.op_type,
            category=found.category,
            scope=found.scope or label.scope,
            source_line=found.source_line,
            duplicate_group=found.duplicate_group,
            costs=tuple((name, amount) for name, amount in amounts.items() if amount is not None),
            collective=Collective(found.op_type, size_bytes=found.output_bytes)
            if _COLLECTIVE.match(found.op_type)
            else None,
        )

    def _tpu_op(self, metadata: EventMetadata, stats: dict[str, Value], line: Line) -> Label:
        own_name = instruction_name(metadata.name)
        op = own_name if line == Line.ASYNC_OPS else metadata.display_name or own_name
        if self._has_symbols and not ("program_id" in stats and stats.get("symbol_id")):
            return Label(op, Role.UNLISTED if line == Line.OPS else Role.OTHER)
        scope, op_type = framework_op(_text(stats, "tf_op"))
        return Label(
            op,
            Role.OP if line == Line.OPS else Role.ASYNC,
            program=self._program(stats),
            op=op,
            op_type=op_type or opcode(op, metadata.name),
            category=_text(stats, "hlo_category"),
            duplicate_group=_text(stats, "deduplicated_name"),
            scope=scope,
            source_line=_text(stats, "source"),
            expression=metadata.name if " = " in metadata.name else None,
            costs=_tpu_costs(metadata.stats) if line == Line.OPS else (),
        )

    def _program(self, stats: dict[str, Value]) -> str | None:
        program_id, module = _program_id(stats), _text(stats, "hlo_module")
        if program_id is None:
            return module
        known = self._programs.name(program_id) or self._module_names.get(program_id)
        return known or f"{module or 'program'}({program_id % 2**64})"


def _text(stats: dict[str, Value], name: str) -> str | None:
    return str(stats.get(name, "")) or None


def _program_id(stats: dict[str, Value]) -> int | None:
    number = as_number(stats.get("program_id"))
    return None if number is None else signed(int(number))


def _tpu_costs(stats: dict[str, Value]) -> tuple[tuple[str, float], ...]:
    normalized, model, accessed = (
        as_number(stats.get(n)) for n in ("flops", "model_flops", "bytes_accessed")
    )
    amounts = {"flops": model or normalized, "normalized_flops": normalized, "bytes_accessed": accessed}
    if accessed is not None:
        amounts |= _traffic(stats.get("memory_access_breakdown"))
    return tuple((name, amount) for name, amount in amounts.items() if amount is not None)


def _traffic(breakdown: Value | None) -> dict[str, int]:
    """Only the breakdown tells main memory from on-chip memory, so an op without one counts for neither."""
    totals = Counter(hbm_bytes=0, sram_read_bytes=0, sram_write_bytes=0)
    try:
        parsed = message_class("xspace.MemoryAccesses").FromString(
            breakdown if isinstance(breakdown, bytes) else b""
        )
    except DecodeError:
        return {}
    for access in parsed.accesses:
        way = "read" if access.operation == _READ else "write"
        totals["hbm_bytes" if access.space == _HBM else f"sram_{way}_bytes"] += access.bytes
        if access.space in _ON_CHIP:
            totals[f"{_ON_CHIP[access.space]}_{way}_bytes"] += access.bytes
    return totals
