"""TfOpStats: op totals, steps and host-op step diffs from the first Cloud TPU profiler."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from profdb.io.source import Source
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.profile import CPU, PS_PER_US, Profile, Richness, digest, settings
from profdb.model.schema import TABLES
from profdb.model.tables import Row
from profdb.readers.shared.proto import messages
from profdb.readers.shared.proto.messages import optional, stated
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.names import framework_op, instruction_name, opcode

_FIELDS = "tf_metrics_db hlo_metrics_db step_db hlo_extrainfo_map matrix_unit_utilization_percent host_ops"
_STAGES = ("input", "infeed", "outfeed")
_ACTIONS = ("get next batch", "session run", "forward batch")
_TIMES = {
    "total_time_ps": "total_time_in_us",
    "self_time_ps": "total_self_time_in_us",
    "unit1_time_ps": "unit1_occupancy_in_us",
    "unit2_time_ps": "unit2_occupancy_in_us",
    "memory_stall_ps": "total_memory_stall_in_us",
}
# The op databases add up all cores.
_ALL_CORES = "TPU"


def _read(source: Source) -> Iterator[Profile]:
    stats = messages.parse(source, "tpu.TfOpStats")
    profile = Profile(
        Richness.SUMMARY, "tensorflow", identity=digest(stats.SerializeToString(deterministic=True))
    )
    cores = _cores(stats)
    framework_ops = [_framework_op(op) for op in stats.tf_metrics_db.metrics_db if op.name != "IDLE"]
    hlo_ops = [_hlo_op(op, stats) for op in stats.hlo_metrics_db.metrics_db if op.name != "IDLE"]
    ops = framework_ops
    if hlo_ops:
        # Both databases hold the same device time, so only one of them can be summed.
        ops = hlo_ops + [op for op in framework_ops if op["side"] == "host"]
        kept = TABLES["framework_ops"].columns
        profile.add(
            "framework_ops",
            ({k: op[k] for k in op if k in kept} for op in framework_ops if op["side"] == "device"),
        )
    steps = list(_steps(stats, cores))
    profile.add("op_metrics", ops)
    profile.add("steps", steps)
    profile.add("instructions", _instructions(stats))
    profile.add("host_op_step_diffs", _step_diffs(stats, cores, source))
    if not profile.tables:
        raise ReadError("is empty as a TfOpStats message: it has no ops and no steps.", "empty")
    if busy_ps := sum(op["self_time_ps"] or 0 for op in ops if op["side"] == "device"):
        profile.add(
            "device_time", [{"device": _ALL_CORES, "busy_ps": busy_ps, "span_ps": _span(stats, busy_ps)}]
        )
    device_type = stats.run_environment.tpu_type or "TPU"
    places = list(cores.values()) or [{"device": _ALL_CORES}]
    profile.add("devices", (place | {"device_type": device_type} for place in places))
    profile.describe(_environment(stats))
    yield profile


def _cores(stats: Any) -> dict[int, Row]:
    hosts = {
        core: host
        for record in stats.host_ops.hostops_details
        for host, cores in record.host_map.items()
        for core in cores.core_map
    }
    names = stats.core_id_to_name_map
    return {
        core: {"host": hosts.get(core), "device": names.get(core) or f"TPU:{core}", "core": core}
        for core in sorted({*hosts, *names, *stats.step_db.step_sequence_per_core})
    }


def _whole(amount: float | None, unit: int = 1) -> int | None:
    if amount is not None and not 0 <= amount * unit < limits.SPAN_PS:
        raise ReadError(f"is damaged: it has an impossible time or count ({amount:g}).")
    return None if amount is None else round(amount * unit)


def _measures(op: Any, on_device: bool) -> Row:
    return {column: _whole(optional(op, name), PS_PER_US) for column, name in _TIMES.items()} | {
        "side": "device" if on_device else "host",
        "device": _ALL_CORES if on_device else CPU,
        "occurrences": _whole(optional(op, "occurrences")),
        "flops": optional(op, "total_flops"),
        "bytes_accessed": optional(op, "total_bytes_accessed"),
    }


def _framework_op(op: Any) -> Row:
    name, op_type = framework_op(op.name)
    return {"op": name or op.name, "op_type": op_type, "scope": name} | _measures(op, op.on_device)


def _hlo_op(op: Any, stats: Any) -> Row:
    name, details = instruction_name(op.name), stats.hlo_extrainfo_map.hlo_extrainfo_map.get(op.name)
    names = {
        "op": name,
        "op_type": opcode(name, details and details.long_name),
        "category": (details and details.category) or None,
    }
    return names | _measures(op, optional(op, "on_device") is not False)


def _instructions(stats: Any) -> Iterator[Row]:
    for text, details in sorted(stats.hlo_extrainfo_map.hlo_extrainfo_map.items()):
        name = instruction_name(text)
        yield {
            "device": _ALL_CORES,
            "op": name,
            "op_type": opcode(name, details.long_name),
            "category": details.category or None,
            "expression": details.long_name or None,
            "batch_size": optional(details, "per_core_batch_size"),
        }


def _steps(stats: Any, cores: dict[int, Row]) -> Iterator[Row]:
    sequences = stats.step_db.step_sequence_per_core
    for core in sorted(sequences):
        steps = sequences[core].step_sequence
        for step, following in zip_longest(steps, steps[1:]):
            gap_ps = following.begin_ps - step.begin_ps if following else 0
            yield {
                "host": cores[core]["host"],
                "device": cores[core]["device"],
                "side": "device",
                "step": step.step_num,
                "start_ps": _whole(optional(step, "begin_ps")),
                "duration_ps": _whole(step.duration_ps),
                "period_ps": _whole(gap_ps) if gap_ps > 0 else None,
                "input_wait_ps": _whole(optional(step, "infeed_duration_ps")),
                "wait_ps": _whole(optional(step, "wait_duration_ps")),
                "communication_ps": _whole(optional(step, "crs_duration_ps")),
                "marked_by": "marker",
            }


def _span(stats: Any, busy_ps: int) -> int | None:
    """Core time, from each core's first step to its last."""
    span_ps = 0
    for sequence in stats.step_db.step_sequence_per_core.values():
        if steps := sequence.step_sequence:
            extent = max(step.begin_ps + step.duration_ps for step in steps) - min(
                step.begin_ps for step in steps
            )
            span_ps += max(extent, sum(step.duration_ps for step in steps))
    return _whole(max(span_ps, busy_ps)) if span_ps else None


def _step_diffs(stats: Any, cores: dict[int, Row], source: Source) -> Iterator[Row]:
    invalid = 0
    for details in stats.host_ops.hostops_details:
        for host, of_host in sorted(details.host_map.items()):
            for core, record in sorted(of_host.core_map.items()):
                invalid += not record.valid
                place = {
                    "host": host,
                    "device": cores[core]["device"],
                    "step": record.tpu_step_num,
                    "occurrences": 1,
                }
                for key, diff in sorted(record.step_diffs.items()):
                    if record.valid and 1 <= key <= len(_STAGES) * len(_ACTIONS):
                        stage, action = divmod(key - 1, len(_ACTIONS))
                        yield place | {"stage": _STAGES[stage], "action": _ACTIONS[action], "step_diff": diff}
    if invalid:
        source.report(
            "info",
            "invalid_records",
            f"marks {invalid} of its host-op records as invalid; they are left out.",
        )


def _environment(stats: Any) -> list[Row]:
    run = stats.run_environment
    values = stated(run) | stated(run.host_independent_job_info)
    values |= {f"looping_{name}": value for name, value in stated(stats.looping).items()}
    if (percent := optional(stats, "matrix_unit_utilization_percent")) is not None:
        values["matrix_unit_utilization"] = percent / 100
    for database in (stats.hlo_metrics_db, stats.tf_metrics_db):
        if gaps_ps := database.total_host_infeed_enq_start_timestamp_ps_diff:
            values["infeed_enqueue_ratio"] = database.total_host_infeed_enq_duration_ps / gaps_ps
    rows = settings(values)
    for job in run.host_dependent_job_info:
        rows += settings(
            {name: optional(job, name) for name in ("command_line", "start_time")}, host=job.host_id or None
        )
    return rows


def _recognises(source: Source) -> bool:
    opens = messages.opens_with(source, f"{_FIELDS} looping run_environment core_id_to_name_map")
    return opens and any(messages.mentions(source, name) for name in _FIELDS.split())


READER = Reader(
    "tf-op-stats",
    "The first Cloud TPU profiler's TfOpStats.",
    _read,
    _recognises,
    file_names=r"tf_?op_?stats[\w\-]*(\.(pb|binpb|bin|pbtxt|json))?$",
)
