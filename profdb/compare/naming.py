"""Which ops of different runs are the same thing, and what to call it."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from profdb.compare.samples import Item
from profdb.model.arrays import Codes
from profdb.model.categories import collective_kind, is_communication
from profdb.model.errors import unknown
from profdb.model.tables import Ints

NO_LAYER = "(no layer)"
GROUPINGS = ("op", "op_type", "kernel", "layer", "category", "phase")

_INSTRUCTION_NUMBER = re.compile(r"\.\d+|_\d+$")
_GENERATED_NODE = re.compile(r"/_\d+$")


class Unit(NamedTuple):
    """The finest thing that keeps its name from run to run."""

    # `compute`, `collective` or `input`.
    kind: str
    layer: str
    op: str
    phase: str | None


class Groups(NamedTuple):
    of_item: Ints
    names: list[str]


def layer_name(item: Item, depth: int | None = None) -> str:
    if item.layer is None:
        return f"({item.phase})" if item.phase in ("optimizer", "input") else NO_LAYER
    return "/".join(item.layer.split("/")[:depth])


def family(item: Item, name: str) -> str:
    """A name without the numbers that compilers and graph rewrites hand out afresh."""
    stem = _INSTRUCTION_NUMBER.sub("", name) if item.program or _is_instruction(name) else name
    return _GENERATED_NODE.sub("", stem)


def unit_of(item: Item) -> Unit:
    if is_communication(item.category, item.op):
        kinds = (collective_kind(name) for name in (item.op, item.category, item.kernel) if name)
        name = next((kind for kind in kinds if kind not in (None, "other")), None)
        return Unit("collective", NO_LAYER, name or family(item, item.op), None)
    kind = "input" if item.phase == "input" or (item.category or "").startswith("infeed") else "compute"
    return Unit(kind, layer_name(item), family(item, item.op), item.phase)


def units_of(items: list[Item]) -> tuple[list[Unit], Ints]:
    units: Codes[Unit] = Codes()
    return units.items, np.array([units(unit_of(item)) for item in items], np.int64)


def grouped(items: list[Item], by: str, depth: int | None, in_runs: Sequence[Ints]) -> Groups:
    """`in_runs` holds the items of each run, the newest last."""
    if by not in GROUPINGS:
        raise unknown("grouping", by, GROUPINGS)
    if by == "op":
        return _instances(items, lambda item: item.op, in_runs)
    if by == "kernel":
        return _instances(items, lambda item: item.kernel or "(no kernel)", in_runs)
    names: Codes[str] = Codes()
    codes = [
        names(layer_name(item, depth) if by == "layer" else getattr(item, by) or f"(no {by})")
        for item in items
    ]
    return Groups(np.array(codes, np.int64), names.items)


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
