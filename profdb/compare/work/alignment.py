"""Pairing the layers of two runs by structure and work, as a source diff pairs lines."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from profdb.compare.load.calls import WORK
from profdb.compare.thresholds import MOST
from profdb.compare.work.sides import Side
from profdb.model.layers import enclosing, levels, natural_order, unnumbered

# Comparing every pair of leftovers would be quadratic.
_MOST_COMPARED = 50


@dataclass(eq=False)
class _Layer:
    path: str
    name: str
    children: dict[str, "_Layer"] = field(default_factory=dict)
    # Its own calls, by op and shapes.
    own: Counter[tuple[str, str]] = field(default_factory=Counter)

    @cached_property
    def fingerprint(self) -> int:
        inner = sorted(child.fingerprint for child in self.children.values())
        return hash((frozenset(self.own.items()), *inner))

    @cached_property
    def calls(self) -> Counter[tuple[str, str]]:
        calls = self.own.copy()
        for child in self.children.values():
            calls.update(child.calls)
        return calls

    @cached_property
    def ops(self) -> Counter[str]:
        ops = Counter[str]()
        for (op, _), calls in self.calls.items():
            ops[op] += calls
        return ops

    def in_order(self) -> list["_Layer"]:
        return sorted(self.children.values(), key=lambda child: natural_order(child.name))

    def descendants(self) -> Iterator["_Layer"]:
        level = self.in_order()
        while level:
            yield from level
            level = [inner for each in level for inner in each.in_order()]


def overlap(one: Mapping[Any, float], other: Mapping[Any, float]) -> float:
    """From 0 to 1: how much two counts have in common."""
    shared = sum(min(count, other.get(key, 0)) for key, count in one.items())
    return shared / (sum(one.values()) + sum(other.values()) - shared or 1)


def renamed(layer: str, names: dict[str, str]) -> str:
    known = next((path for path in reversed(enclosing(layer)) if path in names), "")
    return names.get(known, "") + layer[len(known) :]


def layer_names(old: Side, new: Side) -> dict[str, str]:
    """Each old layer's name in the new run. One that is gone lies where its parent went."""
    if {part.call.layer for part in old.parts} == {part.call.layer for part in new.parts}:
        return {}
    old_root, new_root = _tree(old), _tree(new)
    pairing = _Pairing()
    pairing.pair(old_root, new_root)
    taken, names = {layer.path for layer in new_root.descendants()}, {"": ""}
    for layer in old_root.descendants():
        if layer in pairing.partners:
            names[layer.path] = pairing.partners[layer].path
        else:
            path = f"{names[layer.path[: -len(layer.name)].removesuffix('/')]}/{layer.name}".removeprefix("/")
            is_reused = path in taken and not layer.name.startswith("(")
            names[layer.path] = f"{path} (before)" if is_reused else path
    return names


def _tree(side: Side) -> _Layer:
    root = _Layer("", "")
    for call, calls, *_ in side.parts:
        if call.kind not in WORK:
            continue
        layer = root
        for name in filter(None, levels(call.layer)):
            if name not in layer.children:
                layer.children[name] = _Layer(f"{layer.path}/{name}".removeprefix("/"), name)
            layer = layer.children[name]
        # Freezing a layer's weights changes its backward pass, and leaves it the same layer.
        if call.phase != "backward":
            layer.own[call.op, call.shapes] += round(calls)
    return root


class _Pairing:
    def __init__(self) -> None:
        self.partners: dict[_Layer, _Layer] = {}
        self._taken: set[_Layer] = set()

    def pair(self, old: _Layer, new: _Layer) -> None:
        self.partners[old] = new
        self._taken.add(new)
        # Names such as `(optimizer)` are no layers of the model, and mean the same in every run.
        olds, news = (
            [each for each in side.in_order() if not each.name.startswith("(")] for side in (old, new)
        )
        old_kinds, new_kinds = _by(olds, _kind), _by(news, _kind)
        # A layer of a kind that the other run lacks here can be a new wrapper around known ones.
        old_inner = [inner for each in olds if _kind(each) not in new_kinds for inner in each.descendants()]
        new_inner = [inner for each in news if _kind(each) not in old_kinds for inner in each.descendants()]
        for kind, own in old_kinds.items():
            self._pair_repeats(own, new_kinds.get(kind, []), exactly=True)
        for key in (_named_work, _work_of_kind, _work, _name):
            for first, second in ((olds, news), (olds, new_inner), (old_inner, news)):
                self._pair_equal(first, second, key)
        for kind, own in old_kinds.items():
            self._pair_repeats(self._free(own), self._free(new_kinds.get(kind, [])), exactly=False)
        self._pair_similar(self._free(olds)[:_MOST_COMPARED], self._free(news)[:_MOST_COMPARED])

    def _pair_repeats(self, olds: list[_Layer], news: list[_Layer], exactly: bool) -> None:
        """Numbered siblings of one kind keep their order, whatever their numbers."""
        pairs = list(zip(olds, news, strict=False))
        if exactly and len(olds) != len(news):
            if all(map(_counts_from_zero, (olds, news))):
                pairs = pairs if _differ_at_the_end(olds, news) else _common_sequence(olds, news)
            else:
                pairs = []
        for old, new in pairs:
            self.pair(old, new)

    def _pair_equal(self, olds: list[_Layer], news: list[_Layer], key: Callable[[_Layer], Hashable]) -> None:
        waiting = _by(self._free(news)[::-1], key)
        for old in olds:
            others = waiting.get(key(old), [])
            while others and not self._free(others[-1:]):
                others.pop()
            if others and self._free([old]):
                self.pair(old, others.pop())

    def _pair_similar(self, olds: list[_Layer], news: list[_Layer]) -> None:
        scored = [(overlap(old.ops, new.ops), old, new) for old in olds for new in news]
        for score, old, new in sorted(scored, key=lambda each: -each[0]):
            # Two leaves with other names and other shapes have nothing in common but their ops.
            is_alike = score > MOST and old.children and new.children
            if is_alike and len(self._free([old, new])) == 2:
                self.pair(old, new)

    def _free(self, layers: list[_Layer]) -> list[_Layer]:
        """Those without a partner, for themselves or for a part."""
        return [
            layer
            for layer in layers
            if not any(
                each in self.partners or each in self._taken for each in (layer, *layer.children.values())
            )
        ]


def _by(layers: list[_Layer], key: Callable[[_Layer], Hashable]) -> dict[Hashable, list[_Layer]]:
    groups = defaultdict(list)
    for layer in layers:
        groups[key(layer)].append(layer)
    return dict(groups)


def _common_sequence(olds: list[_Layer], news: list[_Layer]) -> list[tuple[_Layer, _Layer]]:
    before, after = ([each.fingerprint for each in side] for side in (olds, news))
    blocks = SequenceMatcher(None, before, after).get_matching_blocks()
    return [(olds[a + at], news[b + at]) for a, b, length in blocks for at in range(length)]


def _differ_at_the_end(olds: list[_Layer], news: list[_Layer]) -> bool:
    """One more of equal blocks could stand anywhere, but people add it last. The ends' work differs a little."""
    shorter, longer = sorted((olds, news), key=len)
    extra = Counter(each.fingerprint for each in longer) - Counter(each.fingerprint for each in shorter)
    return extra.keys() <= {each.fingerprint for each in shorter} and all(
        overlap(old.calls, new.calls) > MOST for old, new in zip(olds, news, strict=False)
    )


def _counts_from_zero(layers: list[_Layer]) -> bool:
    """Then the numbers are only positions. A gap shows that they are names."""
    return all(layer.name == _kind(layer).replace("*", str(at)) for at, layer in enumerate(layers))


def _kind(layer: _Layer) -> str:
    return unnumbered(layer.name)


def _name(layer: _Layer) -> str:
    return layer.name


def _work(layer: _Layer) -> int:
    return layer.fingerprint


def _named_work(layer: _Layer) -> Hashable:
    return layer.name, layer.fingerprint


def _work_of_kind(layer: _Layer) -> Hashable:
    return _kind(layer), layer.fingerprint
