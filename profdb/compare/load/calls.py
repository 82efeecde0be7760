"""One way of calling an op, under names that stay the same from run to run."""

import re
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from profdb.model.aliases import Row
from profdb.model.categories import COPY, collective_kind, is_communication
from profdb.model.compiling import COMPILED
from profdb.model.kernel_families import OPAQUE_GRAPH, PRODUCTS, is_generated
from profdb.model.layers import NO_LAYER
from profdb.model.schema import OTHER

# Compilers and graph rewrites hand out these numbers afresh.
_INSTRUCTION = re.compile(r"[\w\-]+(\.\w+)*\.\d+(\.[a-z]\w*)*")
_INSTRUCTION_NUMBER, _GENERATED_NODE = re.compile(r"\.\d+|_\d+$"), re.compile(r"/_\d+$")
_GENERATED_NUMBER, _GRAPH = re.compile(r"(_\d[\dde]*)+(\.kd)?$"), re.compile(r"CUDA graph(?= \d+$)")


class Kind(StrEnum):
    COMPUTE = auto()
    # Work whose time differs by tens of percent between runs.
    ERRATIC = auto()
    # These ops cost a step only what it waits for them.
    COLLECTIVE = auto()
    LOADING = auto()
    COMPILING = auto()
    # A layer's time between its ops.
    PYTHON = auto()
    # The rest of a step, which is no op.
    WAIT = auto()


KINDS = list(Kind)
WORK = (Kind.COMPUTE, Kind.ERRATIC)


class Unit(NamedTuple):
    """An op in a layer."""

    kind: Kind
    layer: str
    op: str


class Call(NamedTuple):
    """A field is empty where the profile does not say."""

    kind: Kind
    layer: str
    # Without a compiler's numbers. `name` has them.
    op: str
    name: str
    op_type: str = ""
    category: str = ""
    phase: str = ""
    source_line: str = ""
    shapes: str = ""
    dtypes: str = ""
    kernel: str = ""
    grid: str = ""
    number_type: str = ""
    is_generated: bool = False
    is_replayed: bool = False
    is_recomputed: bool = False

    @property
    def unit(self) -> Unit:
        return Unit(self.kind, self.layer, self.op)

    @property
    def is_ragged(self) -> bool:
        return "*" in self.shapes or self.grid == "*"

    @property
    def is_product(self) -> bool:
        return self.category in PRODUCTS

    @property
    def is_forward(self) -> bool:
        return self.phase in ("", "forward")

    @property
    def launch(self) -> tuple[str, ...]:
        """Equal for what a GPU runs alike. Libraries choose a kernel by size, so free sizes have none."""
        return () if not self.kernel or "*" in self.shapes else (stem(self.kernel), self.grid)

    @property
    def form(self) -> tuple[Any, ...]:
        """Equal for equal work, wherever it runs."""
        return self.kind, self.op, self.shapes, self.dtypes, self.launch


def _wait(name: str) -> Call:
    return Call(Kind.WAIT, NO_LAYER, name, name)


INPUT_WAIT, COMMUNICATION_WAIT = _wait("(waiting for input)"), _wait("(communication)")
COMPILE_WAIT, IDLE_WAIT = _wait("(compilation)"), _wait("(idle)")
# The time that ops save by running side by side.
OVERLAP = _wait("(overlap)")


@lru_cache(2**14)
def stem(name: str) -> str:
    """A kernel's or a graph's name without the number that it gets by its order."""
    if graph := _GRAPH.match(name):
        return graph[0]
    return _GENERATED_NUMBER.sub("", name) if is_generated(name) else name


def call_of(row: Row, is_timed: bool = True) -> Call:
    """From a row of `_step_calls`. Only time tells waiting from work."""
    name, category, kernel = row["op"], row["category"] or "", row["kernel"] or ""
    is_numbered = row["is_instruction"] or _INSTRUCTION.fullmatch(name)
    op = _GENERATED_NODE.sub("", _INSTRUCTION_NUMBER.sub("", name) if is_numbered else stem(name))
    kind = _kind(name, category, row["phase"], kernel) if is_timed else Kind.COMPUTE
    if kind == Kind.COLLECTIVE:
        kinds = (collective_kind(each) for each in (name, category, kernel) if each)
        op = next((each for each in kinds if each not in (None, "other")), None) or op
    texts = ("phase", "source_line", "shapes", "dtypes", "kernel", "grid", "number_type")
    return Call(
        kind,
        row["layer"],
        op,
        name,
        row["op_type"] or name,
        category,
        **{field: row[field] or "" for field in texts},
        is_generated=row["is_instruction"] or category == COMPILED or is_generated(kernel or name),
        is_replayed=bool(row["is_replayed"]) or category == OPAQUE_GRAPH,
        is_recomputed=bool(row["recomputed"]),
    )


def _kind(op: str, category: str, phase: str | None, kernel: str) -> Kind:
    if is_communication(category, op):
        return Kind.COLLECTIVE
    if phase == "input" or category.startswith("infeed"):
        return Kind.LOADING
    if phase == "compile":
        return Kind.COMPILING
    if op == OTHER:
        return Kind.PYTHON
    # A copy from or to the host runs at the pace of the host's memory and of the bus.
    is_host_copy = category == COPY and re.search(
        r"(?i)pageable|h(ost)? ?(2|to) ?d|d(evice)? ?(2|to) ?h", kernel
    )
    return Kind.ERRATIC if is_host_copy else Kind.COMPUTE
