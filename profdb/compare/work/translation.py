"""An earlier run in a later one's terms: its layers renamed, and its work put where the later run does it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from profdb.compare.naming import Unit
from profdb.compare.work.alignment import layer_names
from profdb.compare.work.calls import Form, Work, add
from profdb.model.aliases import Floats, Mask
from profdb.model.codes import Codes
from profdb.model.layers import NO_LAYER, enclosing, levels, lies_in
from profdb.model.schema import OTHER

_NONE = 1e-6


@dataclass
class Translation:
    layers: dict[str, str] = field(default_factory=dict)
    # Units between which equal work moved, as it does when an annotation is added.
    moves: list[tuple[Unit, Unit]] = field(default_factory=list)
    # Whether the earlier run was read before compilation was told from other time between ops.
    hides_compilation: bool = False

    def unit(self, old: Unit) -> Unit:
        if not self.layers:
            return old
        known = next((path for path in reversed(enclosing(old.layer)) if path in self.layers), "")
        return old._replace(layer=self.layers[known] + old.layer[len(known) :])

    def amounts(self, units: Codes[Unit], old: Floats, new: Floats) -> Floats:
        """Rows of an earlier run's amounts by unit. `new` says how to share out what moved.

        Renamed units are added to `units`, so the result can be wider.
        """
        translated = self._renamed(units, old)
        new = np.pad(new, (0, len(units.items) - len(new)))
        links = [*self.moves, *self._moves_of_other_time(units.items, translated.sum(axis=0) > 0, new > 0)]
        for pool in _connected([(units(a), units(b)) for a, b in links if a in units and b in units]):
            if new[pool].any():
                translated[:, pool] = np.outer(translated[:, pool].sum(axis=1), new[pool] / new[pool].sum())
        return translated

    def _renamed(self, units: Codes[Unit], old: Floats) -> Floats:
        if not self.layers:
            return np.pad(old, ((0, 0), (0, len(units.items) - old.shape[1])))
        codes = [units(self.unit(unit)) for unit in units.items[: old.shape[1]]]
        renamed = np.zeros((len(old), len(units.items)))
        np.add.at(renamed.T, codes, old.T)
        return renamed

    def _moves_of_other_time(self, units: list[Unit], *present: Mask) -> Iterator[tuple[Unit, Unit]]:
        """The time between the ops of a layer that only one run has lay in the layer around it."""
        before, after = (
            {unit.layer for unit in compress(units, its.tolist()) if unit.op == OTHER} for its in present
        )
        if before == after and not self.hides_compilation:
            return
        for unit in units:
            if unit.kind == "compile" and self.hides_compilation:
                yield unit, Unit("compute", NO_LAYER, OTHER)
            elif unit.op == OTHER and (unit.layer in before) != (unit.layer in after):
                shared = [layer for layer in enclosing(unit.layer) if layer in before and layer in after]
                yield unit, unit._replace(layer=shared[-1] if shared else NO_LAYER)


def translated(old: Work, new: Work) -> tuple[Work, Translation]:
    translation = Translation(layer_names(old, new))
    work: Work = defaultdict(dict)
    for unit, forms in old.items():
        for form, calls in forms.items():
            add(work[translation.unit(unit)], form, calls)
    old_layers, new_layers = (
        {layer for unit in each for layer in enclosing(unit.layer)} for each in (work, new)
    )

    def is_replaced(source: Unit, target: Unit) -> bool:
        """Whether one layer went and another came, which the alignment has found to differ."""
        is_around = (
            source.layer == NO_LAYER or target.layer == NO_LAYER or lies_in(target.layer, source.layer)
        )
        return source.layer not in new_layers and target.layer not in old_layers and not is_around

    for form, balance in _balances(work, new):
        for source, target in _nearest_first(balance):
            if (count := min(balance[source], -balance[target])) > _NONE and (
                form.is_exact or not is_replaced(source, target)
            ):
                balance[source] -= count
                balance[target] += count
                calls = work[source].pop(form)
                add(work[target], form, calls.times(count))
                if calls.per_step - count > _NONE:
                    work[source][form] = calls.times(calls.per_step - count)
                translation.moves.append((source, target))
    return {unit: forms for unit, forms in work.items() if forms}, translation


def _balances(old: Work, new: Work) -> Iterator[tuple[Form, dict[Unit, float]]]:
    """For each piece of work, the units that have more of it in the old run, or (negative) in the new."""
    balances: dict[tuple[Hashable, Form], dict[Unit, float]] = defaultdict(lambda: defaultdict(float))
    for work, sign in ((old, 1), (new, -1)):
        for unit, forms in work.items():
            for form, calls in forms.items():
                # A kernel is the same work under any op's name.
                balances[None if form.kernel and not form.shapes else unit.op, form][unit] += (
                    sign * calls.per_step
                )
    for (_, form), balance in balances.items():
        if min(balance.values()) < -_NONE and max(balance.values()) > _NONE:
            yield form, {unit: count for unit, count in balance.items() if abs(count) > _NONE}


def _nearest_first(balance: dict[Unit, float]) -> Iterator[tuple[Unit, Unit]]:
    """Pairs of a unit with calls to spare and one that lacks some, as the caller settles them."""
    paths = {unit: levels(unit.layer) for unit in balance}
    for depth in range(max(map(len, paths.values())), -1, -1):
        groups: dict[Hashable, list[Unit]] = defaultdict(list)
        for unit, path in paths.items():
            groups[tuple(path[:depth])].append(unit)
        for group in groups.values():
            targets = [unit for unit in group if balance[unit] < -_NONE]
            for source in group:
                for target in targets:
                    if balance[source] <= _NONE:
                        break
                    yield source, target
                targets = [unit for unit in targets if balance[unit] < -_NONE]


def _connected(links: list[tuple[int, int]]) -> list[list[int]]:
    pools: dict[int, list[int]] = {}
    for link in links:
        smaller, larger = sorted((pools.setdefault(code, [code]) for code in link), key=len)
        if smaller is not larger:
            larger += smaller
            pools.update(dict.fromkeys(smaller, larger))
    return list({id(pool): pool for pool in pools.values()}.values())
