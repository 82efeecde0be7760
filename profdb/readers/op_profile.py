"""op_profile: trees of programs, categories and HLO instructions, whose metrics are all totals."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from profdb.io import wire
from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness, digest, settings
from profdb.model.schema import OTHER
from profdb.model.tables import Row
from profdb.readers.shared.proto import messages
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.names import framework_op, instruction_name, opcode

# Each tree with its field number, the most telling first.
_TREES = {
    "by_provenance": 8,
    "by_program": 4,
    "by_category": 1,
    "by_program_structure": 2,
    "by_provenance_exclude_idle": 9,
    "by_program_exclude_idle": 7,
    "by_category_exclude_idle": 6,
}
_GROUP = re.compile(r" and its duplicate(\(s\)|s)?$")
_MEMORIES = ("hbm", "sram_read", "sram_write", "cmem_read", "cmem_write", "vmem_read", "vmem_write")
_WHOLE_NUMBERS = ("self_time_ps", "normalized_time_ps")


@dataclass
class _Walk:
    """Flattens one tree. Every node keeps what its children do not hold, so the rows add up to the root."""

    root: Any
    has_programs: bool
    ops: list[Row] = field(default_factory=list)
    instructions: list[Row] = field(default_factory=list)
    idle_ps: float = 0

    def __post_init__(self) -> None:
        # Writers leave out zeros, so only the root shows which metrics the file has.
        self.known = [name for name, amount in self._totals(self.root).items() if amount]
        if "hbm_bytes" in self.known:
            self.known += (
                ["sram_read_bytes", "sram_write_bytes"] if self.root.metrics.raw_bytes_accessed_array else []
            )
        self.known += ["flops_share"]
        self._visit(self.root, {}, 0)

    def _visit(self, node: Any, place: Row, depth: int) -> None:
        if node.name == "IDLE":
            self.idle_ps += node.metrics.raw_time
            return
        is_group = _GROUP.search(node.name) is not None
        is_op = node.HasField("xla") and not is_group
        if is_group:
            first = instruction_name(_GROUP.sub("", node.name))
            place = place | {"duplicate_group": first, "category": node.xla.category or place.get("category")}
        elif depth == 1 and self.has_programs and not is_op:
            place = {"program": node.name}
        elif depth and not is_op and self._is_category(node, depth):
            place = place | {"category": node.name}
        timed = [
            child for child in node.children if child.metrics.raw_time or child.metrics.time or not is_op
        ]
        if is_op and _offloads(node):
            for child in timed:
                self._add_offloaded(child, place)
            timed = []
        for child in timed:
            self._visit(child, place, depth + 1)
        totals = self._totals(node)
        inside = [self._totals(child) for child in timed]
        rest = {name: totals[name] - math.fsum(each[name] for each in inside) for name in self.known}
        own = {name: amount if amount > totals[name] * 1e-12 else 0 for name, amount in rest.items()}
        own |= {name: round(own[name]) for name in _WHOLE_NUMBERS if name in own}
        if is_op:
            names = place | self._instruction(node, place, None)
            total_ps = round(node.metrics.raw_time) if "self_time_ps" in own else None
            self.ops.append(
                names | own | {"total_time_ps": total_ps, "occurrences": node.metrics.occurrences or None}
            )
        elif own.get("self_time_ps", own.get("time_share", 0) > 1e-9) or own.get("flops", 0) >= 1:
            other = {"op": OTHER, "op_type": OTHER, "category": place.get("category") or OTHER}
            self.ops.append(place | other | own | {"total_time_ps": own.get("self_time_ps")})

    def _add_offloaded(self, node: Any, place: Row) -> None:
        """It runs beside the TensorCore, whose time the tree adds up. So it has a total but no self time."""
        totals = self._totals(node)
        times = {"total_time_ps": round(totals["self_time_ps"]), "self_time_ps": 0}
        names = place | self._instruction(node, place, None)
        self.ops.append(names | times | {"occurrences": node.metrics.occurrences or None})

    def _is_category(self, node: Any, depth: int) -> bool:
        holds_ops = any(child.xla.category == node.name for child in node.children)
        return bool(
            holds_ops or node.HasField("category") or (not node.children and depth <= 1 + self.has_programs)
        )

    def _instruction(self, node: Any, place: Row, fused_into: str | None) -> Row:
        xla, name = node.xla, instruction_name(node.name)
        scope, op_type = framework_op(xla.provenance)
        line = xla.source_info
        names = {
            "program": place.get("program"),
            "op": name,
            "op_type": op_type or xla.op.removeprefix("%").partition(":")[0] or opcode(name, xla.expression),
            "category": xla.category or place.get("category"),
            "scope": scope,
            "source_line": f"{line.file_name}:{line.line_number}" if line.file_name else None,
        }
        details = {
            "fused_into": fused_into,
            "expression": xla.expression or None,
            "flops": node.metrics.raw_flops or None,
        }
        self.instructions.append(names | details | _layout(xla.layout.dimensions))
        for child in node.children:
            if not (child.metrics.raw_time or child.metrics.time):
                self._instruction(child, place, name)
        return names

    def _totals(self, node: Any) -> dict[str, float]:
        metrics, root_ps = node.metrics, self.root.metrics.raw_time
        share = metrics.raw_time / root_ps if root_ps else metrics.time
        by_memory = [*metrics.raw_bytes_accessed_array, *[0.0] * len(_MEMORIES)]
        totals = {f"{memory}_bytes": amount for memory, amount in zip(_MEMORIES, by_memory, strict=False)}
        totals["hbm_bytes"] = _hbm_bytes(metrics)
        totals |= {
            "self_time_ps": metrics.raw_time,
            "normalized_time_ps": metrics.normalized_time_ps,
            "time_share": share,
            "flops": metrics.raw_flops,
            "normalized_flops": metrics.bf16_flops,
            "flops_share": metrics.flops,
            "bandwidth_share": _bandwidth_utilization(metrics) * share,
            "bytes_accessed": metrics.raw_bytes_accessed or sum(by_memory[:3]),
        }
        if not all(
            0 <= amount < (2**62 if name in _WHOLE_NUMBERS else math.inf) for name, amount in totals.items()
        ):
            raise ReadError(f"is damaged: the node {node.name[:80]!r} has a negative or impossible metric.")
        return totals


def _offloads(op: Any) -> bool:
    """Whether the op's timed children run on SparseCores, and not inside it."""
    starts = re.search(r"async|offload|sparse|-(start|done)\b", f"{op.xla.category} {op.name}", re.IGNORECASE)
    return bool(starts) or sum(child.metrics.raw_time for child in op.children) > op.metrics.raw_time


def _hbm_bytes(metrics: Any) -> float:
    return float(next(iter(metrics.raw_bytes_accessed_array), metrics.raw_hbm_bytes_accessed))


def _bandwidth_utilization(metrics: Any) -> float:
    older = metrics.hbm_bandwidth_util or metrics.memory_bandwidth_util or metrics.memory_bandwidth
    utilization = float(next(iter(metrics.bandwidth_utils), older))
    # Some writers divide zero by zero.
    return 0 if math.isnan(utilization) else utilization


def _layout(dimensions: Any) -> Row:
    if not dimensions:
        return {}
    padded = [
        -(-each.size // each.alignment) * each.alignment if each.alignment else each.size
        for each in dimensions
    ]
    used = math.prod(each.size / size for each, size in zip(dimensions, padded, strict=True) if size)
    texts = [
        f"{each.semantics} {each.size}{f'/{each.alignment}' if each.alignment else ''}" for each in dimensions
    ]
    return {"layout": ", ".join(texts), "padding_fraction": 1 - used}


def _peaks(root: Any) -> Row:
    """The file gives no peaks, but its root gives both amounts and fractions of the peaks."""
    metrics = root.metrics
    utilization, bandwidth = metrics.uncapped_flops or metrics.flops, _bandwidth_utilization(metrics)
    flops, moved = metrics.bf16_flops or metrics.raw_flops, _hbm_bytes(metrics) or metrics.raw_bytes_accessed
    seconds, scaled_seconds = metrics.raw_time / 1e12, (metrics.normalized_time_ps or metrics.raw_time) / 1e12
    return {
        "peak_flops_per_s": flops / scaled_seconds / utilization
        if flops and utilization and seconds
        else None,
        "peak_bytes_per_s": moved / seconds / bandwidth if moved and bandwidth and seconds else None,
    }


def _roots(message: Any) -> Iterator[tuple[str, Any]]:
    yield from ((name, getattr(message, name)) for name in _TREES)
    if message.per_program and not message.by_category.children:
        root = type(message.by_program)()
        for name, program in sorted(message.per_program.items()):
            root.children.add(name=name, metrics=program.metrics, children=program.children)
            root.metrics.raw_time += program.metrics.raw_time
            root.metrics.raw_flops += program.metrics.raw_flops
        yield "by_program", root


def _read(source: Source) -> Iterator[Profile]:
    message = messages.parse(source, "op_profile.Profile")
    walks = [
        (name, _Walk(root, name.removesuffix("_exclude_idle") in ("by_program", "by_provenance")))
        for name, root in _roots(message)
        if root.metrics.raw_time or root.metrics.time
    ]
    walks = [(name, walk) for name, walk in walks if walk.ops]
    if not walks:
        raise ReadError(
            "is an empty op_profile: it lists no ops. A CPU-only capture has none; ingest its .xplane.pb.",
            "empty",
        )
    name, walk = max(
        walks, key=lambda each: (not each[0].endswith("idle"), each[1].has_programs, len(each[1].ops))
    )
    device_type = message.device_type or "TPU"
    place = {"device": "GPU" if "GPU" in device_type.upper() else "TPU"}
    scopes = [op["scope"] for op in walk.ops if op.get("scope")]
    framework = "jax" if any("jit(" in scope for scope in scopes) else None
    profile = Profile(
        Richness.SUMMARY + 1,
        framework,
        identity=digest(walk.root.metrics.raw_time - walk.idle_ps or walk.ops),
    )
    profile.add("op_metrics", (op | place | {"side": "device"} for op in walk.ops))
    profile.add("instructions", (row | place for row in walk.instructions))
    profile.add("devices", [place | {"device_type": device_type} | _peaks(walk.root)])
    total_ps = round(walk.root.metrics.raw_time) or None
    span_ps = None if name.endswith("idle") else total_ps
    profile.add(
        "device_time", [place | {"span_ps": span_ps, "busy_ps": total_ps and total_ps - round(walk.idle_ps)}]
    )
    profile.describe(settings({"dvfs_multiplier": message.agg_dvfs_time_scale_multiplier or None}, **place))
    yield profile


def _recognises(source: Source) -> bool:
    if messages.opens_with(
        source, " ".join(_TREES) + " per_program device_type agg_dvfs_time_scale_multiplier"
    ):
        return any(messages.mentions(source, name) for name in (*_TREES, "per_program"))
    return any(wire.first_content(source.head, number, 1).startswith(b"by_") for number in _TREES.values())


READERS = [
    Reader(
        "op-profile", "XProf's op_profile.", _read, _recognises, file_names=r"op_profile\.(json|pb|pbtxt)$"
    )
]
