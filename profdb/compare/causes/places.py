"""All other edits, as one cause for each place in the model, or for what many places share."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from math import copysign

from profdb.compare.causes.cause import LAYERS, PRECISION, WORK, Cause, cause_of
from profdb.compare.thresholds import MOST, NEARLY_ALL, NOTABLE, PLACE_SHARE
from profdb.compare.work.alignment import overlap
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.edits import Change, Edit, price_of
from profdb.compare.work.wording import explained, float_change, headline, op_name, shapes_of
from profdb.model.layers import NO_LAYER, common_layer, enclosing, is_telling, levels, shared_name, unnumbered
from profdb.model.text import count

# Two layers can change alike by chance.
_LEAST_REPEATS = 3


def by_place(work: ChangedWork, least_ps: float) -> list[Cause]:
    """What stays under `least_ps` in each place can still add up, and comes last as one cause."""
    inside = Counter[str]()
    for form in work.forms[0]:
        inside.update(dict.fromkeys(enclosing(form.call.layer), round(form.time_ps)))
    whole_ps = sum(form.time_ps for form in work.forms[0])
    edits_at: dict[tuple[str, str], list[Edit]] = defaultdict(list)
    for edit in work.take(lambda edit: True):
        layer = next(
            (each for each in enclosing(edit.call.layer) if inside[each] <= PLACE_SHARE * whole_ps),
            edit.call.layer,
        )
        # Outside the model's layers, only the line tells one edit of the code from another.
        edits_at[layer, edit.call.source_line if layer == NO_LAYER and edit.new else ""].append(edit)
    causes, small = [], []
    for places in _alike(edits_at, Counter(map(unnumbered, inside))):
        edits = [edit for place in places for edit in place]
        if abs(price_of(edits)) >= least_ps:
            layer = _layer_name(edits, len(places))
            # The whole model is no place, and its op says more.
            is_place = is_telling(layer) and inside[layer] < NEARLY_ALL * whole_ps
            causes.append(_cause(work, edits, layer if is_place else NO_LAYER, len(places)))
        else:
            small += edits
    return causes + ([_cause(work, small, NO_LAYER, 1)] if small else [])


def _cause(work: ChangedWork, edits: list[Edit], layer: str, places: int) -> Cause:
    main = headline(edits)
    gone, added = work.own_layers
    own = {
        outer
        for edit in edits
        for outer in enclosing(edit.call.layer)
        if outer in (added if edit.new else gone)
    }
    outermost = {each for each in own if each.rpartition("/")[0] not in own and not each.startswith("(")}
    kind, why = WORK, explained(edits, work, places) + f", in {places} layers" * (places > 1)
    if not main.is_matched and not outermost.isdisjoint(enclosing(main.call.layer)):
        amount = count(len(outermost), "new layer" if main.new else "removed layer").removeprefix("1 ")
        kind, why = LAYERS, f"{amount}, with {op_name(main.call)} {shapes_of(main.call)}".rstrip()
    elif layer == NO_LAYER and (growth := _more_blocks(work, edits)):
        kind, why = (
            LAYERS,
            f"most products and the optimizer's work run {growth:.3g} times as often, as with another depth",
        )
    elif _is_retyped(edits):
        kind = PRECISION
    by_op = Counter[str]()
    for edit in edits:
        by_op[op_name(edit.call)] += round(edit.price_ps * copysign(1, price_of(edits)))
    cause = cause_of(kind, by_op.most_common(1)[0][0] if layer == NO_LAYER else layer, why, edits)
    cause.detail = None if layer == NO_LAYER else op_name(main.call)
    return cause


def _is_retyped(edits: list[Edit]) -> bool:
    """Whether most of the cost lies in a number type that an op has taken, with the conversions to it."""
    types = {change[1] for change in map(float_change, edits) if change}
    own = [
        edit
        for edit in edits
        if not types.isdisjoint(edit.call.dtypes.split())
        and (float_change(edit) or len(set(edit.call.dtypes.split())) > 1)
    ]
    return sum(abs(edit.price_ps) for edit in own) > MOST * sum(abs(edit.price_ps) for edit in edits)


def _more_blocks(work: ChangedWork, edits: list[Edit]) -> float | None:
    """Where no layer is named, more calls of the same products are more blocks if there is more to update."""
    repeated_ps = sum(edit.price_ps for edit in edits if edit.call.is_product and edit.change == Change.CALLS)
    products, updates = (
        work.time_of(lambda call: call.is_product),
        work.time_of(lambda call: call.phase == "optimizer"),
    )
    if not (all(products) and all(updates)) or abs(repeated_ps) <= MOST * abs(products[1] - products[0]):
        return None
    growth = (products[0] + repeated_ps) / products[0]
    # The embedding's and the head's weights are updated too, and stay.
    return (
        growth
        if (updates[1] / updates[0] - 1) / (growth - 1) > NOTABLE
        and abs(updates[1] / updates[0] - 1) > NOTABLE
        else None
    )


def _alike(edits_at: dict[tuple[str, str], list[Edit]], repeats: Counter[str]) -> list[list[list[Edit]]]:
    """Repeats of a layer that changed in the same way are one cause."""
    ways_of: dict[tuple[str, str], list[tuple[Counter[Hashable], list[list[Edit]]]]] = defaultdict(list)
    for (layer, line), edits in edits_at.items():
        own, ways = (
            Counter[Hashable]({(edit.call.op, edit.change) for edit in edits}),
            ways_of[unnumbered(layer), line],
        )
        same = next((places for way, places in ways if overlap(way, own) > MOST), [])
        if not same:
            ways.append((own, same))
        same.append(edits)
    found: list[list[list[Edit]]] = []
    for (name, _), ways in ways_of.items():
        for _, places in ways:
            are_new = all(not edit.old for place in places for edit in place)
            is_one = are_new or len(places) >= min(_LEAST_REPEATS, repeats[name])
            found += [places] if is_one else [[place] for place in places]
    return found


def _layer_name(edits: Iterable[Edit], places: int) -> str:
    """The deepest layer that holds the edits that matter."""
    key = unnumbered if places > 1 else str
    gross: dict[str, float] = defaultdict(float)
    for edit in edits:
        gross[key(edit.call.layer)] += abs(edit.price_ps)
    notable = {layer for layer, price in gross.items() if price >= NOTABLE * max(gross.values())}
    depth = len(levels(common_layer(notable)))
    return shared_name(
        {"/".join(levels(edit.call.layer)[:depth]) for edit in edits if key(edit.call.layer) in notable}
    )
