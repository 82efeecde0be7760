"""The labels of kernels, runtime calls, and NVTX or ROCTx ranges."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from profdb.model.annotations import annotation_label, annotation_phase, is_op_name, op_label
from profdb.model.categories import COMMUNICATION, COPY
from profdb.model.collectives import Collective, collective_kind
from profdb.model.compiling import is_compiling
from profdb.model.kernels import dimensions_of
from profdb.model.tensors import Tensor, signature
from profdb.model.timeline import NONE, Label, Role, compiling
from profdb.model.torch_costs import Call, cost_of
from profdb.readers.shared.xla.names import opcode

# What `emit_nvtx` appends to an op's name.
_NOTES = re.compile(
    r", (?=(?:stashed )?seq ?=|op_id =|sizes =)(?:(?:stashed )?seq ?= ?(\d{1,12}))?(?:(?:, )?op_id = \d+)?"
    r"(?:(?:, )?sizes = (\[[\d\[\], ]*]))?"
)
# Libraries mark their own functions, which are no part of the model.
_LIBRARY_CALL = re.compile(r"(nccl|cublas|cudnn|cusparse|cusolver|nvshmem)[A-Z_]\w*$|(cub|thrust)::|rocblas_")
_XLA = re.compile(r"(Thunk|Xla\w+):#(.*)#")
_XLA_FACT = re.compile(r"(?:^|,)(name|prefix|hlo_op|hlo_module|program_id|unique_hlo_op_id)=")
_COUNTER = re.compile(r"(?:(?<![a-z])(?:step|iter|iteration))?[\W_]{0,3}(?<!\d)\d+[\W_]{0,3}", re.IGNORECASE)
_STEP = re.compile(
    r"(?:(?:epoch[\W_]{0,3}\d+[\W_]{1,3})?(?:profiler?|train(?:ing)?|global|full|bench(?:mark)?|timed|measured?|measurement)"
    r"[\W_]{0,3})?(?:step|iter|iteration|batch)(?:[\W_]{0,3}(\d{1,18})(?:/\d+)?)?",
    re.IGNORECASE,
)


class StepName(NamedTuple):
    # Equal in the steps of one loop.
    loop: str
    number: int | None


def kernel_label(name: str, grid: Sequence[object] = (), block: Sequence[object] = ()) -> Label:
    return Label(name, Role.KERNEL, kernel=name, dimensions=dimensions_of(grid, block))


def copy_label(name: str) -> Label:
    return Label(name, Role.KERNEL, kernel=name, category=COPY)


@lru_cache(2**12)
def call_label(name: str) -> Label:
    # CUPTI appends the version in which a function got its signature, and whether streams are per thread.
    name = re.sub(r"(_pt(sz|ds))?(_v\d{4,5})?$", "", name[:300])
    kind = collective_kind(name)
    if kind or re.fullmatch(r"nccl(Send|Recv|Reduce)", name):
        sends = Collective(name.removeprefix("nccl") if kind != "other" else None, only_enqueues=True)
        return Label(name, Role.RUNTIME, op=name, op_type=name, category=COMMUNICATION, collective=sends)
    return Label(name, Role.RUNTIME, op=name, op_type=name, category="runtime")


def step_name(name: str) -> StepName | None:
    found = _STEP.fullmatch(name.strip("# "))
    return found and StepName(re.sub(r"\d+", "", name), int(found[1]) if found[1] else None)


class RangeNames:
    """Takes each thread's ranges in the order of their starts."""

    def __init__(self) -> None:
        self._programs: dict[object, tuple[str | None, str]] = {}
        self.framework: str | None = None

    def label(self, text: str, thread: object) -> tuple[Label, int]:
        """The label, and the number by which autograd ties a backward op to its forward op."""
        if notes := _NOTES.search(text):
            self.framework = "pytorch"
            return _recorded(text[: notes.start()], notes[1] is not None, notes[2]), int(notes[1] or NONE)
        if xla := _XLA.fullmatch(text):
            return self._compiled(text, xla[1], _XLA_FACT.split(xla[2]), thread), NONE
        return plain_range_label(text), NONE

    def _compiled(self, text: str, kind: str, parts: list[str], thread: object) -> Label:
        facts = dict(zip(parts[1::2], parts[2::2], strict=True))
        if "jit" in text:
            self.framework = "jax"
        if kind == "XlaModule":
            program = f"{facts.get('hlo_module')}({facts.get('program_id', 0)})"
            self._programs[thread] = program, facts.get("prefix", "")
            return Label(program, Role.PROGRAM, program=program)
        if kind != "Thunk" or not (op := facts.get("hlo_op")):
            return Label(text)
        running, prefix = self._programs.get(thread, (None, ""))
        scope = "/".join(filter(None, (prefix, facts.get("name")))) or None
        return Label(op, Role.OP, running, op, opcode(op, None), scope=scope)


@lru_cache(2**14)
def plain_range_label(name: str) -> Label:
    if _LIBRARY_CALL.match(name):
        return call_label(name)
    if name.startswith("aten::"):
        return op_label(name)
    if is_compiling(name):
        return compiling(name)
    if step_name(name):
        return Label(name, Role.SCOPE)
    # People often add the step's number to the name of a phase.
    if phase := annotation_phase(_COUNTER.sub("", name[:200])):
        return Label(name, Role.SCOPE, phase=phase)
    return annotation_label(name)


@lru_cache(2**14)
def _recorded(name: str, has_sequence: bool, sizes: str | None) -> Label:
    if not (has_sequence or is_op_name(name)):
        return plain_range_label(name)
    label = op_label(name)
    if collective_kind(name):
        backends_kind = re.fullmatch(r"\w+::?_*(\w[^:]*?)_*", name[:200])
        sends = Collective(backends_kind and backends_kind[1], only_enqueues=True)
        return label._replace(category=COMMUNICATION, collective=sends)
    label = label._replace(differentiable=has_sequence and not label.phase)
    return _with_shapes(label, sizes) if sizes else label


def _with_shapes(label: Label, sizes: str) -> Label:
    """`record_shapes=True` gives sizes and no types, so there are flops and no bytes."""
    try:
        listed = json.loads(sizes[:10_000])
    except (ValueError, RecursionError):
        return label
    arguments = [
        Tensor(tuple(each)) if isinstance(each, list) and {type(size) for size in each} == {int} else None
        for each in listed
    ]
    tensors = list(filter(None, arguments))
    return label._replace(
        signature=signature(tensors), costs=cost_of(label.name, Call(arguments, tensors)).amounts
    )
