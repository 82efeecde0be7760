"""XLA's plan for a program's memory, and the rows of `memory_peaks` and `allocations` that follow from it."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from profdb.model.purposes import ACTIVATIONS, ARGUMENTS, OUTPUTS, STATE, TEMPORARIES, WEIGHTS
from profdb.model.scopes import place_of
from profdb.model.tables import Row

GAPS = "(between buffers)"
# By the names that people give a step's arguments. The first match wins.
_ARGUMENTS = {
    STATE: re.compile(r"(?<![a-z])(opt|optim|optimi[sz]er|mu|nu|momentum)(?![a-z])"),
    WEIGHTS: re.compile(r"(?<![a-z])(params?|weights?|kernel|bias|embedding|model)(?![a-z])"),
}
_PARAMETER_KEY = re.compile(r"\[\\?'([^'\\]+)\\?']")


class Origin(NamedTuple):
    """The instruction that makes a value."""

    op_type: str | None = None
    scope: str | None = None
    source_line: str | None = None


@dataclass
class Value:
    op: str
    offset: int
    size_bytes: int
    shape: str | None
    origin: Origin = field(default_factory=Origin)
    # Whether it is alive when the program holds most. None where the order of instructions is unknown.
    is_live: bool | None = None


@dataclass
class Allocation:
    """Memory that a program holds for all its run. Values that never live at once can share a place in it."""

    size_bytes: int
    # The memory space. Zero is main memory.
    color: int
    # A block of many temporary values, and no parameter, constant or output.
    is_arena: bool
    is_argument: bool
    is_output: bool
    values: list[Value] = field(default_factory=list)


class Change(NamedTuple):
    allocation: int
    value: Value
    is_made: bool


def mark_peak(changes: list[Change]) -> None:
    """Sets `is_live` for the moment at which the most is held. Values that share a place count once."""
    holders, held_bytes, most_bytes, peak = Counter[tuple[int, int, int]](), 0, 0, 0
    for count, (allocation, value, is_made) in enumerate(changes, 1):
        value.is_live = False
        place = allocation, value.offset, value.size_bytes
        was_held = holders[place] > 0
        holders[place] += 1 if is_made else -1
        held_bytes += value.size_bytes * ((holders[place] > 0) - was_held)
        if held_bytes > most_bytes:
            most_bytes, peak = held_bytes, count
    for _, value, is_made in changes[:peak]:
        value.is_live = is_made


def allocator_name(color: int) -> str:
    return f"xla memory space {color}" if color else "xla"


def peak_rows(allocations: list[Allocation], device: str) -> list[Row]:
    sizes = Counter[int]()
    for allocation in allocations:
        sizes[allocation.color] += allocation.size_bytes
    return [
        {"device": device, "allocator": allocator_name(color), "peak_bytes": min(size, 2**62)}
        for color, size in sorted(sizes.items())
    ]


def holder_rows(allocations: list[Allocation], device: str) -> Iterator[Row]:
    """The values that fill each allocation at the peak, and the room between them. They add up to the peak."""
    for allocation in allocations:
        place = {"device": device, "allocator": allocator_name(allocation.color), "held_at_peak": True}
        free_bytes = allocation.size_bytes
        for value in _holders(allocation):
            free_bytes -= value.size_bytes
            yield (
                place
                | (named := _named(value))
                | {"purpose": _purpose(allocation, value, named["phase"])}
                | {"requested_bytes": value.size_bytes, "allocated_bytes": value.size_bytes}
            )
        if free_bytes:
            gaps = {"op": GAPS, "op_type": GAPS, "purpose": TEMPORARIES if allocation.is_arena else None}
            yield place | gaps | {"requested_bytes": 0, "allocated_bytes": free_bytes}


def _holders(allocation: Allocation) -> Iterator[Value]:
    """Without lifetimes, the largest value at each place stands for all that use it."""
    # An output's memory serves as scratch space first, and a donated parameter's as an output later.
    ranked = sorted(
        (
            value
            for value in reversed(allocation.values)
            if value.is_live is not False or not allocation.is_arena
        ),
        key=lambda value: (-value.size_bytes, value.origin.op_type != "parameter"),
    )
    starts, ends = [-1, allocation.size_bytes], [0, allocation.size_bytes]
    for value in ranked:
        at = bisect(starts, value.offset, 1, len(starts) - 1)
        if (
            value.size_bytes > 0
            and ends[at - 1] <= value.offset
            and value.offset + value.size_bytes <= starts[at]
        ):
            starts.insert(at, value.offset)
            ends.insert(at, value.offset + value.size_bytes)
            yield value


def _purpose(allocation: Allocation, value: Value, phase: str | None) -> str | None:
    if allocation.is_argument:
        name = value.origin.scope or value.op
        return next((purpose for purpose, pattern in _ARGUMENTS.items() if pattern.search(name)), ARGUMENTS)
    if allocation.is_output:
        return OUTPUTS
    return ACTIVATIONS if phase == "forward" else TEMPORARIES


def _named(value: Value) -> Row:
    op_type, scope, source_line = value.origin
    row = {
        "op": value.op,
        "op_type": op_type,
        "scope": scope,
        "source_line": source_line,
        "shape": value.shape,
    }
    if scope and op_type == "parameter":
        # JAX names an argument by its path, as in `state.params['block_1']['mlp']['kernel']`.
        keys = [key for key in _PARAMETER_KEY.findall(scope)[:-1] if key != "params"]
        return row | {"op": scope.replace("\\'", "'"), "layer": "/".join(keys) or None, "phase": None}
    place = place_of(scope or "")
    return row | {"layer": place.layer, "phase": place.phase}
