"""From many edits to a few causes: one for each place in the model, or for what many places share."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from profdb.compare.causes import Cause
from profdb.compare.kinds import LAYER, OP, SIZE
from profdb.compare.naming import overlap
from profdb.compare.thresholds import Thresholds
from profdb.compare.work.calls import time_of
from profdb.compare.work.diff import WorkDiff
from profdb.compare.work.edits import Edit
from profdb.compare.work.input_size import input_size_change
from profdb.compare.work.wording import explained, headline
from profdb.model.layers import NO_LAYER, common_layer, enclosing, levels, shared_name, unnumbered

# Edits count together within the largest layers that hold no more of the model than this.
_PLACE_SHARE = 1 / 3
_NOTABLE, _ALIKE = 0.1, 0.6
# Below this scatter of the unchanged calls, the step's time can be taken as it is.
_QUIET = 0.03


class WorkCause(NamedTuple):
    cause: Cause
    edits: list[Edit]


def work_causes(found: WorkDiff, thresholds: Thresholds, step_times: tuple[float, float]) -> list[WorkCause]:
    """Those whose price reaches the thresholds, either way; the dearest first."""
    own, inside = Counter[str](), Counter[str]()
    for unit, forms in found.reference.items():
        own[unit.layer] += round(time_of(forms))
    for layer, time_ps in own.items():
        inside.update(dict.fromkeys(enclosing(layer), time_ps))
    whole, edits, causes = own.total(), found.edits, []
    if resized := input_size_change(found):
        price = _price(resized.edits) + resized.hidden_ps
        measured, priced = (
            step_times[1] / found.drift.factor,
            step_times[0] * (1 + price / whole),
        )
        why = resized.explained(step_times[0], measured if found.drift.scatter < _QUIET else priced)
        causes.append(WorkCause(Cause(resized.name, SIZE, why, whole, price), resized.edits))
        edits = resized.other_edits

    def place_of(edit: Edit) -> str:
        if edit.unit.layer == NO_LAYER:
            return NO_LAYER
        small = (layer for layer in enclosing(edit.unit.layer) if inside[layer] <= _PLACE_SHARE * whole)
        return next(small, edit.unit.layer)

    def add(name: str, kind: str, edits: list[Edit], size: float, places: int) -> bool:
        if is_large := thresholds.are_reached(_price(edits), size, whole):
            why = explained(edits, found, places) + (f", in {places} layers" if places > 1 else "")
            detail = headline(edits).unit.op if kind == LAYER else None
            causes.append(WorkCause(Cause(name, kind, why, size, _price(edits), detail=detail), edits))
        return is_large

    small: dict[Hashable, list[list[Edit]]] = defaultdict(list)
    repeats = Counter(map(unnumbered, inside))
    for places in _alike(_grouped(edits, map(place_of, edits)), repeats):
        its = [edit for place in places for edit in place]
        name = _name(its, len(places))
        size: float = sum(own[layer] for layer in {edit.unit.layer for edit in its})
        if name == NO_LAYER or not add(name, LAYER, its, size, len(places)):
            small[headline(its).unit.op, _price(its) > 0] += places
    # What is too small in each place can still add up.
    for places in small.values():
        its = [edit for place in places for edit in place]
        size = sum(time_of(found.reference[unit]) for unit in {edit.unit for edit in its})
        add(headline(its).unit.op, OP, its, size, len(places))
    return sorted(causes, key=lambda each: -each.cause.net)


def _price(edits: Iterable[Edit]) -> float:
    return sum(edit.price_ps for edit in edits)


def _grouped(edits: list[Edit], keys: Iterable[str]) -> dict[str, list[Edit]]:
    groups = defaultdict(list)
    for edit, key in zip(edits, keys, strict=True):
        groups[key].append(edit)
    return groups


def _alike(by_place: dict[str, list[Edit]], repeats: Counter[str]) -> list[list[list[Edit]]]:
    """Repeats of a layer that changed in the same way are one cause."""
    alike: dict[str, list[tuple[Counter[Hashable], list[list[Edit]]]]] = defaultdict(list)
    for place, edits in by_place.items():
        own, ways = Counter[Hashable]({(edit.unit.op, edit.kind) for edit in edits}), alike[unnumbered(place)]
        if not (same := next((places for way, places in ways if overlap(way, own) >= _ALIKE), [])):
            ways.append((own, same))
        same.append(edits)
    found: list[list[list[Edit]]] = []
    for name, ways in alike.items():
        for _, places in ways:
            found += [places] if len(places) >= min(3, repeats[name]) else [[place] for place in places]
    return found


def _name(edits: list[Edit], places: int) -> str:
    """The deepest layer that holds the edits that matter."""
    key = unnumbered if places > 1 else str
    gross: dict[str, float] = defaultdict(float)
    for edit in edits:
        gross[key(edit.unit.layer)] += abs(edit.price_ps)
    notable = {layer for layer, price in gross.items() if price >= _NOTABLE * max(gross.values())}
    depth = len(levels(common_layer(notable)))
    layers = {"/".join(levels(edit.unit.layer)[:depth]) for edit in edits if key(edit.unit.layer) in notable}
    return shared_name(layers)
