"""What each event of a plane is, by its line, its stats and the HLO that it belongs to."""

import re
from collections import Counter
from typing import NamedTuple

from google.protobuf.message import DecodeError

from profdb.model.timeline import Label, Role
from profdb.readers.shared.proto import message_class
from profdb.readers.shared.xla.lines import Line, device_label, host_label
from profdb.readers.shared.xla.names import framework_op
from profdb.readers.xspace.hlo import Programs
from profdb.readers.xspace.planes import EventMetadata, Plane, Value, as_number, signed
from profdb.readers.xspace.tensorflow_shapes import with_shapes

# The stats of an event that decide its label.
NAMING_STATS = ("hlo_op", "hlo_module", "program_id", "tf_op", "level 0", "name", "shape", "tensor_shapes")
_READ, _HBM = 1, 1
_ON_CHIP = {2: "cmem", 3: "vmem"}


class Naming(NamedTuple):
    """All that decides an event's label."""

    line: int
    metadata_id: int
    is_launch: bool
    own_stats: tuple[tuple[str, str], ...]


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
        name, hlo_op = metadata.name, _text(stats, "hlo_op")
        if line == Line.THREAD:
            # A launch repeats its kernel's name and stats, and a named function holds its FunctionRun.
            if naming.is_launch or (name == "FunctionRun" and self._names_functions):
                return Label(name)
            label = host_label(name, hlo_op)
            if label.role != Role.OP:
                return label
            return self._with_hlo(label, stats, None) if hlo_op else with_shapes(label, _text(stats, "shape"))
        tf_op = _text(stats, "tf_op") or _text(stats, "level 0")
        label = device_label(line, name, tf_op, hlo_op, _text(stats, "hlo_category"))
        if label.role == Role.KERNEL:
            if hlo_op:
                return self._with_hlo(label, stats, framework_op(tf_op).op_type)
            return with_shapes(label, _text(stats, "tensor_shapes") or _text(stats, "shape"))
        return self._tpu_op(label, metadata, stats) if label.op is not None else label

    def _with_hlo(self, label: Label, stats: dict[str, Value], op_type: str | None) -> Label:
        label = label._replace(program=self._program(stats), scope=_text(stats, "name") or label.scope)
        found = self._programs.instruction(_program_id(stats), label.op or "", label.kernel)
        if found is None:
            return label
        return label._replace(
            op=found.name,
            op_type=op_type or found.op_type,
            category=found.category,
            scope=found.scope or label.scope,
            source_line=found.source_line,
            duplicate_group=found.duplicate_group,
            costs=found.cost.amounts,
            signature=found.signature,
            collective=found.collective,
        )

    def _tpu_op(self, label: Label, metadata: EventMetadata, stats: dict[str, Value]) -> Label:
        op = (label.role != Role.ASYNC and metadata.display_name) or label.op or ""
        if self._has_symbols and not ("program_id" in stats and stats.get("symbol_id")):
            return Label(op, Role.UNLISTED if label.role == Role.OP else Role.OTHER)
        return label._replace(
            name=op,
            program=self._program(stats),
            op=op,
            duplicate_group=_text(stats, "deduplicated_name"),
            source_line=_text(stats, "source"),
            costs=_tpu_costs(metadata.stats) if label.role == Role.OP else (),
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
