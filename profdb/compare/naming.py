"""Which ops of different runs are the same thing, and what to call it."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from profdb.compare.samples import Item
from profdb.model.aliases import Ints
from profdb.model.categories import collective_kind, is_communication
from profdb.model.codes import Codes
from profdb.model.layers import layer_name

GROUPINGS = ("op", "op_type", "kernel", "layer", "category", "phase", "shape")

_INSTRUCTION_NUMBER = re.compile(r"\.\d+|_\d+$")
_GENERATED_NODE = re.compile(r"/_\d+$")


class Unit(NamedTuple):
    """The finest thing that keeps its name from run to run: an op in a layer."""

    # `compute`, `collective`, `input` or `compile`.
    kind: str
    layer: str
    op: str


class Groups(NamedTuple):
    of_item: Ints
    names: list[str]


def family(item: Item, name: str) -> str:
    """A name without the numbers that compilers and graph rewrites hand out afresh."""
    stem = _INSTRUCTION_NUMBER.sub("", name) if item.program or _is_instruction(name) else name
    return _GENERATED_NODE.sub("", stem)


@lru_cache(2**16)
def unit_of(item: Item) -> Unit:
    layer = layer_name(item.layer, item.phase)
    if is_communication(item.category, item.op):
        kinds = (collective_kind(name) for name in (item.op, item.category, item.kernel) if name)
        name = next((kind for kind in kinds if kind not in (None, "other")), None)
        return Unit("collective", layer, name or family(item, item.op))
    if item.phase == "input" or (item.category or "").startswith("infeed"):
        return Unit("input", layer, family(item, item.op))
    return Unit("compile" if item.phase == "compile" else "compute", layer, family(item, item.op))


def units_of(items: list[Item]) -> tuple[list[Unit], Ints]:
    units: Codes[Unit] = Codes()
    return units.items, np.array([units(unit_of(item)) for item in items], np.int64)


def grouped(items: list[Item], by: str, in_runs: Sequence[Ints]) -> Groups:
    """By one of an item's fields. `in_runs` holds the items of each run, the newest last."""
    if by == "op":
        return _instances(items, lambda item: item.op, in_runs)
    if by == "kernel":
        return _instances(items, lambda item: item.kernel or "(no kernel)", in_runs)
    return named(getattr(item, by) or f"(no {by})" for item in items)


def named(names: Iterable[str]) -> Groups:
    codes: Codes[str] = Codes()
    return Groups(np.array(list(map(codes, names)), np.int64), codes.items)


def _is_instruction(name: str) -> bool:
    return re.fullmatch(r"[\w\-]+(\.\w+)*\.\d+(\.[a-z]\w*)*", name) is not None


def _instances(items: list[Item], name_of: Callable[[Item], str], in_runs: Sequence[Ints]) -> Groups:
    """Numbered names match exactly while their family keeps its numbers, and else as the whole family."""

    def kin(item: Item) -> tuple[Hashable, ...]:
        stem = family(item, name_of(item))
        if stem == name_of(item) and not item.program:
            return (stem,)
        return stem, item.program, item.layer, item.phase, item.category

    kins = [kin(item) for item in items]
    members: dict[Hashable, list[set[str]]] = defaultdict(lambda: [set() for _ in in_runs])
    for run, codes in enumerate(in_runs):
        for code in codes.tolist():
            members[kins[code]][run].add(name_of(items[code]))
    groups: Codes[tuple[Hashable, str]] = Codes()
    of_item = []
    for item, key in zip(items, kins, strict=True):
        present = [names for names in members[key] if names]
        if all(names == present[0] for names in present):
            name = name_of(item)
        else:
            name = min(present[-1]) if all(len(names) == 1 for names in present) else f"{key[0]}.*"
        of_item.append(groups((key, name)))
    return Groups(np.array(of_item, np.int64), [name for _, name in groups.items])


def overlap(one: Mapping[Any, float], other: Mapping[Any, float]) -> float:
    """From 0 to 1: how much of their calls two models or layers have in common, by op."""
    shared = sum(min(calls, other.get(op, 0)) for op, calls in one.items())
    return shared / (sum(one.values()) + sum(other.values()) - shared or 1)
