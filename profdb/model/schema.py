"""Every stored table and column. A column name has one type and one meaning everywhere."""

from typing import NamedTuple

TEXT, INTEGER, REAL, BOOLEAN, TEXTS = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR[]"

# The op that stands for time which no listed op holds.
OTHER = "(other)"


class Column(NamedTuple):
    type: str
    meaning: str


class Table(NamedTuple):
    row: str
    columns: tuple[str, ...]


COLUMNS = {
    "run": Column(TEXT, "The run's name."),
    "host": Column(TEXT, "The machine or rank; NULL where the profile does not say."),
    "device": Column(
        TEXT, "`GPU:0`, `TPU:1`, `NPU:0` or `CPU`. A name without a number stands for all cores."
    ),
    "side": Column(TEXT, "`device` for work on an accelerator, `host` for work on the CPU."),
    "source": Column(TEXT, "The file that the row came from, as in `sources.path`."),
    "name": Column(TEXT, "The name as the profile gives it."),
    # Files
    "path": Column(TEXT, "The file's path inside the run's folder."),
    "format": Column(TEXT, "The format that the file was read as."),
    "sha256": Column(TEXT, "The digest of the file's bytes."),
    "size_bytes": Column(INTEGER, "The size."),
    "used": Column(BOOLEAN, "False if the file is unreadable, or other files already say all it says."),
    "severity": Column(TEXT, "`error` (data is missing), `warning` (cut, repaired, implausible) or `info`."),
    "code": Column(TEXT, "A stable name for the kind of finding."),
    "message": Column(TEXT, "What was found, and what to do about it."),
    "line": Column(INTEGER, "The line, in a text file."),
    # Hardware and settings
    "device_type": Column(TEXT, "The hardware's name."),
    "peak_flops_per_s": Column(REAL, "Peak dense 16-bit arithmetic."),
    "peak_bytes_per_s": Column(REAL, "Peak bandwidth of main memory (HBM)."),
    "memory_bytes": Column(INTEGER, "The size of main memory."),
    "coordinates": Column(TEXT, "The place in the TPU mesh, such as `1,0,1`."),
    "core": Column(INTEGER, "The core's number across a TPU pod."),
    "setting": Column(TEXT, "A fact about the job, the software or the capture."),
    "value": Column(TEXT, "The setting's value."),
    # Ops
    "program": Column(TEXT, "The compiled module, with its id."),
    "op": Column(TEXT, "The instance (`fusion.12`, `dense/MatMul`). `(other)` is time that no op holds."),
    "op_type": Column(TEXT, "The op's kind (`MatMul`, `aten::mm`)."),
    "kernel": Column(TEXT, "The GPU kernel, copy or fill."),
    "category": Column(TEXT, "The compiler's category, else one inferred from the op's type."),
    "duplicate_group": Column(TEXT, "The name shared by instructions that the compiler found identical."),
    "scope": Column(TEXT, "The framework's path, as written."),
    "layer": Column(TEXT, "The place in the model, the same for forward and backward work."),
    "phase": Column(TEXT, "`forward`, `backward`, `optimizer`, `input` or `compile`."),
    "recomputed": Column(
        BOOLEAN, "Whether it is forward work that a checkpoint repeats in the backward pass."
    ),
    "shapes": Column(TEXT, "The shapes of the op's inputs, such as `[256,192] [192,768]`."),
    "dtypes": Column(TEXT, "The element types of the op's inputs, such as `bfloat16 bfloat16`."),
    "shape_pattern": Column(TEXT, "Where the same call has other shapes in other steps: those, with stars."),
    "number_type": Column(
        TEXT, "What a product's kernel multiplies, by its name: `bfloat16`, `tfloat32` and so on."
    ),
    "grid": Column(TEXT, "A kernel's blocks, such as `[128,1,1]`."),
    "block": Column(TEXT, "The threads of each block, such as `[256,1,1]`."),
    "is_replayed": Column(BOOLEAN, "Whether the kernel ran in the replay of a CUDA or HIP graph."),
    "saving_ps": Column(INTEGER, "The most time that a fix could save."),
    "saved_bytes": Column(REAL, "The most traffic that a fix could save."),
    "calls": Column(INTEGER, "How many times the op was called. One call can launch several kernels."),
    "steps": Column(INTEGER, "In how many steps it ran. Zero for calls outside all steps."),
    "wrapping_calls": Column(
        INTEGER, "Those calls of a lookup or convolution that only call the same op again, as DTensor's do."
    ),
    "median_ps": Column(INTEGER, "The time of a typical call."),
    "source_line": Column(TEXT, "The line of the user's code, as `file:line`."),
    "occurrences": Column(INTEGER, "How many times it ran."),
    "total_time_ps": Column(INTEGER, "Time with nested ops, and with a kernel's wait for the one before it."),
    "self_time_ps": Column(INTEGER, "Time without nested ops. This one adds up."),
    "normalized_time_ps": Column(INTEGER, "Self time scaled to the default clock, where DVFS is recorded."),
    "flops": Column(REAL, "Floating-point operations, as the model counts them."),
    "normalized_flops": Column(REAL, "Flops weighted to the hardware's 16-bit rate, where that is known."),
    "bytes_accessed": Column(REAL, "Bytes read and written, in all memories."),
    "hbm_bytes": Column(REAL, "Bytes read and written in main memory, where memories are told apart."),
    "sram_read_bytes": Column(REAL, "Bytes read from on-chip memory of any kind."),
    "sram_write_bytes": Column(REAL, "Bytes written to on-chip memory of any kind."),
    "cmem_read_bytes": Column(REAL, "Bytes read from a TPU's CMEM."),
    "cmem_write_bytes": Column(REAL, "Bytes written to a TPU's CMEM."),
    "vmem_read_bytes": Column(REAL, "Bytes read from a TPU's VMEM."),
    "vmem_write_bytes": Column(REAL, "Bytes written to a TPU's VMEM."),
    "requested_bytes": Column(INTEGER, "Memory asked for."),
    "peak_bytes": Column(INTEGER, "The most memory held at once."),
    "residual_bytes": Column(INTEGER, "Memory still held when the op ends."),
    "output_bytes": Column(INTEGER, "The size of the op's outputs."),
    "parameters": Column(INTEGER, "The number of parameters that the op holds."),
    "defined_count": Column(INTEGER, "How many such nodes the graph defines, run or not."),
    "unit1_time_ps": Column(INTEGER, "Time that a TPU's first special unit was occupied."),
    "unit2_time_ps": Column(INTEGER, "Time that a TPU's second special unit was occupied."),
    "memory_stall_ps": Column(INTEGER, "Time stalled on memory."),
    "time_share": Column(REAL, "An op_profile's fraction of all time, idle included."),
    "flops_share": Column(REAL, "An op_profile's capped flops utilization, times `time_share`."),
    "bandwidth_share": Column(REAL, "An op_profile's bandwidth utilization, times `time_share`."),
    "fused_into": Column(TEXT, "The fusion that holds this instruction; NULL if it runs by itself."),
    "expression": Column(TEXT, "The HLO text."),
    "layout": Column(TEXT, "The main input's dimensions, minor first, as `meaning size/alignment`."),
    "padding_fraction": Column(REAL, "The part of the laid-out input that is padding."),
    "batch_size": Column(INTEGER, "The batch size per core."),
    "layer_name": Column(TEXT, "The layer, else `(optimizer)`, `(input)`, `(compile)` or `(no layer)`."),
    "main_side": Column(TEXT, "The side that the run's op times are on, as in `runs`."),
    "for_ops": Column(BOOLEAN, "Whether the row counts in sums by op, kernel or category."),
    "for_layers": Column(BOOLEAN, "Whether the row counts in sums by layer, scope or phase."),
    # Code
    "file": Column(TEXT, "A file of the user's code, from the repository's root."),
    "function_name": Column(TEXT, "The function around the line, such as `Block.forward`, or `<module>`."),
    "line_text": Column(TEXT, "What the line says, with its secrets masked."),
    "line_digests": Column(TEXT, "Eight hexadecimal digits for the text of each of the file's lines."),
    "host_ps": Column(INTEGER, "The host's time in the line, without the user's lines that it calls."),
    "outside_ops_ps": Column(INTEGER, "The part of the host's time in which it runs no op."),
    "reason": Column(TEXT, "Why it happened."),
    # The whole job
    "is_profiled": Column(BOOLEAN, "Whether a profiler was on, which makes a step slower."),
    "is_later": Column(
        BOOLEAN, "Whether it belongs to a later profiled window. The run's figures use only the first window."
    ),
    "first_step": Column(INTEGER, "The step with which the profiled window begins."),
    "last_step": Column(INTEGER, "The step with which it ends."),
    "before_ps": Column(INTEGER, "The usual step before the slowdown."),
    "after_ps": Column(INTEGER, "The usual step from then on."),
    "has_passed": Column(BOOLEAN, "Whether the steps got as fast as before again."),
    "period_steps": Column(INTEGER, "How many steps lie between two stalls; NULL where that varies."),
    "extra_ps": Column(INTEGER, "How much longer than a usual step one with the stall takes."),
    "usual_ps": Column(INTEGER, "The median of the steps around the stalls."),
    # Time
    "offset_ps": Column(INTEGER, "How much later than the job's first rank this one began to record."),
    "step": Column(INTEGER, "The step's number."),
    "start_ps": Column(INTEGER, "The start, from the start of the capture."),
    "duration_ps": Column(INTEGER, "From start to end."),
    "period_ps": Column(INTEGER, "From this step's start to the next one's."),
    "input_wait_ps": Column(INTEGER, "Time spent waiting for input."),
    "wait_ps": Column(INTEGER, "Other waiting that a TPU reports."),
    "marked_by": Column(
        TEXT,
        "How the step was found: `pattern`, `server`, `marker`, `file`, `program`, `optimizer`, "
        "`annotation`, `repetition` or `pass`.",
    ),
    "kind": Column(TEXT, "`train`, `forward`, `prefill`, `decode`, `mixed` or `draft`."),
    "requests": Column(INTEGER, "The requests that the step serves."),
    "tokens": Column(INTEGER, "The tokens that the step works on, over all its requests."),
    "prefill_tokens": Column(INTEGER, "Those of its tokens that belong to prompts."),
    "span_ps": Column(INTEGER, "From the device's first work to its last."),
    "busy_ps": Column(INTEGER, "Time in which at least one op ran."),
    "compute_ps": Column(INTEGER, "Time in ops other than communication, copies and waits."),
    "communication_ps": Column(INTEGER, "Time in collectives (cross-replica sums included)."),
    "exposed_communication_ps": Column(INTEGER, "Communication with no compute beside it."),
    "left_over_ps": Column(INTEGER, "The time of kernels that were launched before the capture began."),
    "left_over_span_ps": Column(INTEGER, "The part of the span that those kernels have to themselves."),
    "has_update": Column(BOOLEAN, "Whether an optimizer updates the weights in the step."),
    "exposed_ps": Column(
        INTEGER, "The part with no compute beside it, and no collective that began earlier."
    ),
    "direction": Column(TEXT, "`send` or `recv`; NULL for a collective, and for a batch of both."),
    "peer": Column(TEXT, "The rank at the other end of a send or a receive."),
    "is_in_forward": Column(BOOLEAN, "Whether it lies between two products of the forward pass."),
    "stage": Column(TEXT, "`input`, `infeed`, `outfeed` or `launch`."),
    "action": Column(TEXT, "What the host op does."),
    "step_diff": Column(INTEGER, "The step that the host op serves, minus the step that the device is on."),
    "collective": Column(TEXT, "`all_reduce`, `all_gather`, `reduce_scatter`, `all_to_all` and so on."),
    "group_name": Column(TEXT, "The process group."),
    "group_size": Column(INTEGER, "The number of ranks that take part."),
    "sequence": Column(INTEGER, "The place among the device's collectives of this kind, group and step."),
    # Waiting
    "cause": Column(
        TEXT,
        "`queued`, `input`, `sync`, `compile`, `memory`, `communication`, `python`, `host` or `unknown`.",
    ),
    "call": Column(TEXT, "The call inside the op that takes the time, such as `cudaMalloc`."),
    "activity": Column(TEXT, "`compute`, `copy`, `launch`, or one of the causes of `idle_gaps`."),
    "delay_ps": Column(INTEGER, "From the end of the launch call to the start of the work; never negative."),
    "idle_ps": Column(INTEGER, "Time in which the device does nothing."),
    "stall_ps": Column(INTEGER, "The part of the idle time that comes in stretches of 1 ms or more."),
    "blocked_ps": Column(INTEGER, "Time that the host spent in the call."),
    "lost_ps": Column(
        INTEGER, "The device's idle time that this wait caused, since the host could launch no work."
    ),
    "kernels": Column(INTEGER, "The number of kernels, copies and fills that start in the step, on a GPU."),
    "is_whole": Column(BOOLEAN, "False for a last step that lacks the wait for the next one."),
    "is_counted": Column(
        BOOLEAN, "False for a slow first step, and for a last one that lacks the wait for the next."
    ),
    "copy_ps": Column(INTEGER, "Copies and fills with no compute or communication beside them."),
    "idle_queued_ps": Column(INTEGER, "Idle although the next work was launched."),
    "idle_input_ps": Column(INTEGER, "Idle while the host fetches input; on a TPU, infeed too."),
    "idle_sync_ps": Column(INTEGER, "Idle while the host waits for the device."),
    "idle_compile_ps": Column(INTEGER, "Idle while the host traces or compiles."),
    "idle_memory_ps": Column(INTEGER, "Idle while the driver allocates or frees memory."),
    "idle_communication_ps": Column(INTEGER, "Idle while the host is in a collective's call."),
    "idle_python_ps": Column(INTEGER, "Idle while the host is outside any op."),
    "idle_host_ps": Column(INTEGER, "Idle while the host is in an op or a launch."),
    "idle_unknown_ps": Column(INTEGER, "Where the capture does not show the host, or has lost kernels."),
    # Memory
    "allocator": Column(TEXT, "The allocator's name."),
    "slot": Column(INTEGER, "Which output of the op it is."),
    "shape": Column(TEXT, "The tensor's shape."),
    "allocated_bytes": Column(INTEGER, "Memory handed out, after rounding up."),
    "time_ps": Column(INTEGER, "When, from the start of the capture."),
    "freed_ps": Column(INTEGER, "When it was freed; NULL if the capture does not show that."),
    "held_at_peak": Column(BOOLEAN, "Whether it was alive at its allocator's peak."),
    "held_at_failure": Column(BOOLEAN, "Whether it was alive when its device last ran out of memory."),
    "purpose": Column(
        TEXT,
        "`weights`, `gradients`, `optimizer state`, `activations`, `temporaries` or `graph pools`. "
        "XLA adds `arguments`, `outputs`.",
    ),
    "gradient_bytes": Column(INTEGER, "The most that one backward pass leaves behind."),
    "place": Column(TEXT, "The line of code, or the ops, that made the request."),
    "cached_bytes": Column(INTEGER, "Memory that the allocator had reserved, and that was not in use."),
    "largest_free_bytes": Column(INTEGER, "The largest cached block."),
    "device_free_bytes": Column(INTEGER, "Memory that was free on the device, outside the allocator."),
    "graph_pool_bytes": Column(INTEGER, "The cached memory in CUDA graphs' pools, which only they can use."),
    "is_fragmented": Column(BOOLEAN, "Whether enough memory was free, but not in one piece."),
    "lifetime_peak_bytes": Column(INTEGER, "The peak since the process started, where it is reported."),
    "growth_bytes": Column(
        INTEGER, "What each step adds to the memory in use, where there are three or more."
    ),
    "in_use_bytes": Column(INTEGER, "Memory held after this allocation or free."),
    "reserved_bytes": Column(INTEGER, "Memory that the allocator has reserved."),
    # Events
    "track": Column(TEXT, "The thread, stream or line."),
    "id": Column(INTEGER, "Unique within the run."),
    "parent_id": Column(INTEGER, "The innermost event of the track that contains this one."),
    "cause_id": Column(INTEGER, "The event that this one works for, such as a kernel's launch."),
    "depth": Column(INTEGER, "The number of ancestors."),
    "arg_members": Column(TEXTS, "The members of the JSON object that holds the event's arguments."),
    # Embeddings
    "num_rows": Column(INTEGER, "The number of rows."),
    "width": Column(INTEGER, "The number of values in a row."),
    "num_features": Column(INTEGER, "Activation vectors per example."),
    "optimizer": Column(TEXT, "`adagrad` or `gradient_descent`."),
    "learning_rate": Column(REAL, "The optimizer's learning rate."),
    "initial_accumulator": Column(REAL, "Adagrad's starting value."),
}

# Groups of op measures. Where files describe one capture, each group is taken from one file.
OP_MEASURES = {
    "time": (
        *("total_time_ps", "self_time_ps", "normalized_time_ps", "time_share", "occurrences"),
        *("unit1_time_ps", "unit2_time_ps", "memory_stall_ps"),
    ),
    "flops": ("flops", "normalized_flops", "flops_share"),
    "traffic": (
        *("bytes_accessed", "hbm_bytes", "bandwidth_share", "sram_read_bytes", "sram_write_bytes"),
        *("cmem_read_bytes", "cmem_write_bytes", "vmem_read_bytes", "vmem_write_bytes"),
    ),
    "requested": ("requested_bytes",),
    "peak": ("peak_bytes",),
    "residual": ("residual_bytes",),
    "output": ("output_bytes",),
    "parameters": ("parameters",),
    "defined": ("defined_count",),
}
OP_IDENTITY = "program op op_type kernel category duplicate_group scope layer phase source_line"


def _table(row: str, columns: str) -> Table:
    return Table(row, tuple(columns.split()))


TABLES = {
    "sources": _table("profile file", "path format sha256 size_bytes used"),
    "problems": _table("finding", "path severity code message line"),
    "clocks": _table("rank that began to record after another", "host source offset_ps"),
    "devices": _table(
        "device that a file describes",
        "host device device_type peak_flops_per_s peak_bytes_per_s memory_bytes coordinates core",
    ),
    "environment": _table("setting that a file states", "host device setting value"),
    "op_metrics": _table(
        "op in a file, on a device and side",
        f"host device side {OP_IDENTITY} "
        + " ".join(name for group in OP_MEASURES.values() for name in group)
        + " recomputed",
    ),
    "op_shapes": _table(
        "op and set of input shapes, inside or outside the steps",
        "host device source side program op op_type kernel category layer phase recomputed shapes dtypes "
        "shape_pattern steps calls time_ps median_ps flops normalized_flops bytes_accessed hbm_bytes number_type "
        "source_line wrapping_calls",
    ),
    "framework_ops": _table(
        "framework op whose device time `op_metrics` holds as HLO instructions",
        "host device side op op_type category scope layer phase occurrences total_time_ps self_time_ps "
        "flops bytes_accessed",
    ),
    "op_steps": _table(
        "op, kernel and form of call, in a step or outside all steps",
        "host device source side step program op op_type kernel category layer phase occurrences "
        "self_time_ps flops bytes_accessed source_line recomputed shapes dtypes shape_pattern number_type grid block "
        "is_replayed",
    ),
    "instructions": _table(
        "HLO instruction that a file describes",
        "host device program op op_type category fused_into scope source_line expression layout "
        "padding_fraction batch_size flops",
    ),
    "device_time": _table(
        "accelerator in a capture",
        "host device span_ps busy_ps compute_ps communication_ps exposed_communication_ps left_over_ps "
        "left_over_span_ps",
    ),
    "steps": _table(
        "step on a device or host",
        "host device source side step start_ps duration_ps period_ps input_wait_ps wait_ps "
        "communication_ps marked_by kind requests tokens prefill_tokens has_update",
    ),
    "host_op_step_diffs": _table(
        "host op, device, step and difference", "host device step stage action step_diff occurrences"
    ),
    "collectives": _table(
        "collective on a device",
        "host device source step collective name group_name group_size sequence size_bytes start_ps "
        "duration_ps exposed_ps direction peer is_in_forward",
    ),
    "launches": _table(
        "kernel, copy, fill or program whose launch is known",
        "host device source step track op kernel layer phase call start_ps duration_ps delay_ps",
    ),
    "idle_gaps": _table(
        "stretch in which an accelerator does nothing, for one cause",
        "host device source step start_ps duration_ps cause op call layer phase source_line",
    ),
    "idle_steps": _table(
        "cause of idle time in a step, and what is to blame",
        "host device source side step cause op call layer phase source_line idle_ps stall_ps",
    ),
    "step_breakdown": _table(
        "step on a device, or capture without steps",
        "host device source side step start_ps duration_ps is_whole kernels compute_ps "
        "exposed_communication_ps copy_ps idle_queued_ps idle_input_ps idle_sync_ps idle_compile_ps "
        "idle_memory_ps idle_communication_ps idle_python_ps idle_host_ps idle_unknown_ps",
    ),
    "host_syncs": _table(
        "place at which the host waits for a device, in a step",
        "host device source step op call layer phase source_line occurrences blocked_ps lost_ps",
    ),
    "critical_path": _table(
        "op and activity on the critical path of a step",
        "host device source side step activity op layer phase duration_ps",
    ),
    "path_spans": _table(
        "stretch in which a device's critical path stays on one track",
        "host device source side track start_ps duration_ps",
    ),
    "layer_spans": _table(
        "stretch in which a track works on one layer and phase",
        "host device source track step start_ps duration_ps layer phase",
    ),
    "fusible_runs": _table(
        "run of small kernels that follow each other, in a step",
        "host device source step op layer phase source_line occurrences kernels self_time_ps bytes_accessed "
        "saving_ps saved_bytes",
    ),
    "allocations": _table(
        "allocation or op output",
        "host device source step allocator op op_type scope layer phase source_line slot shape "
        "requested_bytes allocated_bytes time_ps freed_ps held_at_peak held_at_failure purpose",
    ),
    "memory_peaks": _table(
        "allocator in a capture",
        "host device source allocator peak_bytes time_ps lifetime_peak_bytes growth_bytes gradient_bytes",
    ),
    "memory_failures": _table(
        "device that ran out of memory",
        "host device source occurrences place requested_bytes in_use_bytes cached_bytes largest_free_bytes "
        "device_free_bytes is_fragmented message graph_pool_bytes",
    ),
    "memory_usage": _table(
        "allocation or free", "host device source allocator time_ps in_use_bytes reserved_bytes"
    ),
    "events": _table(
        "timeline event",
        "host device source track name start_ps duration_ps self_time_ps id parent_id depth step arg_members "
        "cause_id",
    ),
    "embedding_tables": _table(
        "TPU embedding table",
        "name num_rows width num_features optimizer learning_rate initial_accumulator",
    ),
    "source_files": _table("file of the user's code in a window", "host source file line_digests"),
    "source_lines": _table(
        "line of the user's code in a window", "host source source_line file line function_name line_text"
    ),
    "line_steps": _table("line that a step runs", "host source step source_line host_ps outside_ops_ps"),
    "graph_breaks": _table(
        "place at which torch.compile ends a graph", "host source source_line place reason"
    ),
    "windows": _table("recorded window of a rank", "host source first_step last_step reason is_later"),
    "job_steps": _table("step of a recorded job", "host source step duration_ps is_profiled is_counted"),
    "job_slowdowns": _table(
        "time that a job got slower", "host source step last_step before_ps after_ps has_passed"
    ),
    "job_stalls": _table(
        "kind of stall that comes back", "host source step period_steps occurrences extra_ps usual_ps"
    ),
}

# Where a later window's rows go, by the table that has those of the first. Its other rows are not stored.
LATER_TABLES = {name: f"later_{name}" for name in ("steps", "step_breakdown", "op_steps", "idle_steps")}
TABLES |= {
    later: Table(f"{TABLES[name].row}, in a later window", TABLES[name].columns)
    for name, later in LATER_TABLES.items()
}
LATER_TABLES |= {name: name for name in ("windows", "source_lines")}
# These come from the log of a job's steps, and from no other file.
JOB_TABLES = ("job_steps", "job_slowdowns", "job_stalls")

# These grow with the length of a capture and no comparison needs them, so a store may drop them.
TIMELINE_TABLES = ("events", "memory_usage", "launches", "idle_gaps", "layer_spans", "path_spans")
