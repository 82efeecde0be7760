"""Why a run has nothing to show in a section of the page, in the terms of the tool that captured it."""

from collections.abc import Callable
from typing import NamedTuple

from profdb.model.aliases import Row
from profdb.query.coverage import predates_waiting
from profdb.query.session import Session
from profdb.store.manifest import RunRecord

_ASKED_FOR = """
    select run, 'format ' || format as fact from stored.sources where used
    union select run, setting from stored.environment where lower(value) in ('1', 'true')
    union select run, 'record_shapes' from stored.op_shapes where shapes is not null
"""
_NO_OPS = "This run's files hold no op times."
_FOR_STEPS = {
    "pytorch": "Call `prof.step()` after each.",
    "jax": "Put each in a `jax.profiler.StepTraceAnnotation`.",
    "tensorflow": "Put each in a `tf.profiler.experimental.Trace('train', step_num=n, _r=1)`.",
}
_FOR_XLA_MEMORY = (
    "The profiler records them for accelerators, and an XLA dump beside the capture adds its plan."
)


class Capture(NamedTuple):
    record: RunRecord
    # The profiler's options that were on, and `format NAME` for each format.
    facts: set[str]
    # The run's tables, by section.
    tables: dict[str, Row]

    def stores(self, table: str) -> bool:
        return table in self.record.files

    def shows(self, section: str) -> bool:
        return bool(self.tables[section]["columns"])

    @property
    def is_from_torch_profiler(self) -> bool:
        return bool({"format kineto", "format key-averages"} & self.facts)

    @property
    def is_from_xprof(self) -> bool:
        return "format xspace" in self.facts


def facts_by_run(session: Session) -> dict[str, set[str]]:
    facts: dict[str, set[str]] = {run: set() for run in session.records}
    for run, fact in session.rows(_ASKED_FOR):
        facts[run].add(fact)
    return facts


def no_timeline(record: RunRecord) -> str:
    if predates_waiting(record):
        return "Version 0.1 stored this run. Run `profdb ingest` on its paths again."
    return (
        "This run has no timeline of ops, so nothing shows what its steps wait for. Ingest a trace beside it."
    )


def _steps(capture: Capture) -> str:
    if not capture.stores("step_breakdown"):
        return "This run's files have no times of steps."
    is_own_profiler = capture.is_from_torch_profiler or capture.is_from_xprof
    advice = _FOR_STEPS.get(capture.record.summary.framework or "") if is_own_profiler else None
    return f"No steps are marked, and no loop was found. {advice or 'Put each in a range named `step N`.'}"


def _kernels(capture: Capture) -> str:
    summary = capture.record.summary
    if not capture.stores("op_metrics"):
        return _NO_OPS
    if summary.side == "device":
        is_tpu = "TPU" in (summary.device_type or "")
        return (
            "A TPU runs compiled ops, and no kernels."
            if is_tpu
            else "This run's files name ops, and no kernels."
        )
    advice = " If the job has one, add `ProfilerActivity.CUDA`." * capture.is_from_torch_profiler
    return f"The capture has no work of a GPU.{advice}"


def _costs(capture: Capture) -> str:
    if not capture.stores("op_metrics"):
        return _NO_OPS
    if "record_shapes" in capture.facts:
        return "Shapes were recorded, but those of the timed ops give no flops that profdb can count."
    if capture.is_from_torch_profiler:
        return "No shapes were recorded. Profile with `record_shapes=True`."
    if capture.is_from_xprof and capture.record.summary.framework == "tensorflow":
        return "Only the ops that XLA compiles state their costs, as under `tf.function(jit_compile=True)`."
    return "This run's files state no shapes and no flops for its ops."


def _shapes(capture: Capture) -> str:
    return (
        "This run's files give its ops flops, but no shapes."
        if capture.shows("roofline")
        else _costs(capture)
    )


def _wasted(capture: Capture) -> str:
    if not capture.shows("roofline"):
        return _costs(capture)
    hardware = capture.record.summary.device_type or "device"
    return f"The peak of the {hardware} is not known. List it in the store's `peaks.csv`."


def _step_diffs(capture: Capture) -> str:
    if not capture.stores("step_breakdown"):
        return no_timeline(capture.record)
    if not capture.stores("steps"):
        return "The capture has no steps."
    if capture.record.summary.side == "host":
        return "The capture has no accelerator that the host could be ahead of."
    return "The capture links no call of the host to the device's work."


def _allocations(capture: Capture) -> str:
    if "profile_memory" in capture.facts:
        return "Memory was profiled, but nothing was allocated during the capture."
    if capture.is_from_torch_profiler:
        return "No allocations were recorded. Profile with `profile_memory=True`."
    if capture.is_from_xprof:
        return f"The capture has no allocations. {_FOR_XLA_MEMORY}"
    return "This run's files record no allocations."


def _peak(capture: Capture) -> str:
    if not capture.stores("allocations"):
        return _allocations(capture)
    if capture.stores("memory_peaks"):
        return "The peak is known, but the capture does not show which allocations held it."
    return "This run's files record allocations and no frees, so no peak follows from them."


def _memory_curve(capture: Capture) -> str:
    if not capture.stores("memory_peaks"):
        return _peak(capture)
    if capture.stores("step_breakdown") and not capture.stores("events"):
        return (
            "The run was stored without its events. `profdb ingest --replace` on its paths brings them back."
        )
    return "The store has this run's peak, but not its memory at each moment."


# A section without an entry is one that few runs have, and nobody misses.
REASONS: dict[str, Callable[[Capture], str]] = {
    "breakdown": lambda capture: no_timeline(capture.record),
    "step-times": _steps,
    "layers": lambda capture: "This run's files hold no ops.",
    "top-ops": lambda capture: _NO_OPS,
    "kernels": _kernels,
    "roofline": _costs,
    "shapes": _shapes,
    "wasted": _wasted,
    "ranks": lambda capture: (
        "That takes a timeline of several accelerators, or of several ranks with collectives."
    ),
    "step-diffs": _step_diffs,
    "memory-curve": _memory_curve,
    "memory-parts": _peak,
    "memory-peak": _peak,
    "allocations": _allocations,
}
