"""The changed work of a comparison, from which each kind of cause takes what it explains."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from profdb.compare.load.calls import OVERLAP, WORK, Call, Kind, Unit
from profdb.compare.thresholds import MOST, PLACE_SHARE
from profdb.compare.work.edits import Edit, Form, edits_of, form_key, forms_of
from profdb.compare.work.pairing import Pairing
from profdb.compare.work.sides import Side
from profdb.model.aliases import Floats
from profdb.model.layers import NO_LAYER, common_layer, enclosing, lies_in


class ChangedWork:
    def __init__(
        self, base: Side, new: Side, pairing: Pairing, levels: tuple[Floats, Floats], scatter: float
    ) -> None:
        """`levels` has, for each side, the time of each part at the baseline's speed."""
        self.sides, self.links, self.levels = (base, new), pairing.links, levels
        # For each side, the layers that only it has, with work that only it does.
        self.own_layers = [set[str](), set[str]()]
        self._calls = [
            [
                part.call._replace(layer=homes[part.call.layer]) if part.call.layer in homes else part.call
                for part in side.parts
            ]
            for side, homes in zip(self.sides, self._homes(pairing.left), strict=True)
        ]
        paired = {(call.unit, form_key(call)) for call in (self._calls[1][link.new] for link in self.links)}
        olds, news = map(forms_of, self.sides, self._calls, pairing.left, levels)
        self.all_edits = edits_of(olds, news, paired, scatter)
        # Those that no cause has taken yet.
        self.edits = list(self.all_edits)

    def take(self, belongs: Callable[[Edit], object]) -> list[Edit]:
        taken = [edit for edit in self.edits if belongs(edit)]
        self.edits = [edit for edit in self.edits if not belongs(edit)]
        return taken

    @cached_property
    def forms(self) -> list[list[Form]]:
        """For each side, all its work, changed or not."""
        everything = (dict.fromkeys(range(len(side.parts)), 1.0) for side in self.sides)
        by_side = map(forms_of, self.sides, self._calls, everything, self.levels)
        return [[form for forms in by_unit.values() for form in forms.values()] for by_unit in by_side]

    @cached_property
    def usual_whole(self) -> float:
        """The baseline's step without its stalls, as prices are."""
        # Other ops count through the waits for them.
        signs = [
            -1 if part.call == OVERLAP else part.call.kind in (*WORK, Kind.PYTHON, Kind.WAIT)
            for part in self.sides[0].parts
        ]
        return float(self.levels[0] @ signs)

    @cached_property
    def recomputed(self) -> list[list[Form]]:
        return [[form for form in forms if form.recomputed_ps] for forms in self.forms]

    @cached_property
    def is_compiled_on_one_side(self) -> bool:
        return self.sides[0].is_compiled != self.sides[1].is_compiled

    def local_layer(self, calls: Iterable[Call]) -> str | None:
        """The deepest layer that holds them all, if that is a small part of the model."""
        layer = common_layer(call.layer for call in calls)
        inside, whole = self.time_of(lambda call: lies_in(call.layer, layer)), self.time_of(lambda call: True)
        return layer if layer not in ("", NO_LAYER) and inside[0] <= PLACE_SHARE * whole[0] else None

    def time_of(self, belongs: Callable[[Call], object]) -> list[float]:
        """On each side, changed or not."""
        return [sum(form.time_ps for form in forms if belongs(form.call)) for forms in self.forms]

    def launches_of(self, belongs: Callable[[Call], object]) -> list[float]:
        return [
            sum(part.calls for part in side.parts if part.call.kind in WORK and belongs(part.call))
            for side in self.sides
        ]

    @cached_property
    def calls_by_unit(self) -> list[dict[Unit, float]]:
        counts: list[dict[Unit, float]] = [defaultdict(float), defaultdict(float)]
        for own, forms in zip(counts, self.forms, strict=True):
            for form in forms:
                own[form.call.unit] += form.calls
        return counts

    def _homes(self, unpaired: list[dict[int, float]]) -> list[dict[str, str]]:
        """For each side's layers: where their edits lie. A mere annotation of one side is no place of its own."""
        times: list[Counter[str]] = [Counter(), Counter()]
        moved: list[Counter[str]] = [Counter(), Counter()]
        for which, (side, level) in enumerate(zip(self.sides, self.levels, strict=True)):
            for at, (part, time_ps) in enumerate(zip(side.parts, level.tolist(), strict=True)):
                if part.call.kind in WORK:
                    times[which][part.call.layer] += round(time_ps)
                    moved[which][part.call.layer] += round(time_ps * (1 - unpaired[which].get(at, 0)))
        times, moved = (list(map(_with_inner_layers, each)) for each in (times, moved))
        homes = []
        for which, (own, theirs) in enumerate((times, times[::-1])):
            has_layers = any(not layer.startswith("(") for layer in +theirs)
            alone = {layer for layer in +own if not theirs[layer] and not layer.startswith("(")}
            self.own_layers[which] = {
                layer for layer in alone if has_layers and moved[which][layer] < MOST * own[layer]
            }
            annotations = alone - self.own_layers[which]
            places = {
                layer: [outer for outer in enclosing(layer) if outer not in annotations]
                for layer in annotations
            }
            homes.append({layer: outers[-1] if outers else NO_LAYER for layer, outers in places.items()})
        return homes


def _with_inner_layers(own: Counter[str]) -> Counter[str]:
    whole = Counter[str]()
    for layer, amount in own.items():
        whole.update(dict.fromkeys(enclosing(layer), amount))
    return whole


def old_and_new(edits: list[Edit], belongs: Callable[[Call], object]) -> tuple[list[Form], list[Form]]:
    olds = [edit.old for edit in edits if edit.old and belongs(edit.old.call)]
    return olds, [edit.new for edit in edits if edit.new and belongs(edit.new.call)]


def time_in(forms: list[Form]) -> float:
    return sum(form.time_ps for form in forms)


def calls_in(forms: list[Form]) -> float:
    return sum(form.calls for form in forms)
