"""The changed work of a comparison, from which each kind of cause takes what it explains."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from profdb.compare.load.calls import OVERLAP, WORK, Call, Kind, Unit
from profdb.compare.work.edits import Edit, Form, edits_of, form_key, forms_of
from profdb.compare.work.pairing import Pairing
from profdb.compare.work.sides import Side
from profdb.model.aliases import Floats
from profdb.model.layers import enclosing


class ChangedWork:
    def __init__(
        self, base: Side, new: Side, pairing: Pairing, levels: tuple[Floats, Floats], scatter: float
    ) -> None:
        """`levels` has, for each side, the time of each part at the baseline's speed."""
        self.sides, self.links, self.levels = (base, new), pairing.links, levels
        paired = {
            (call.unit, form_key(call)) for call in (new.parts[link.new].call for link in pairing.links)
        }
        olds, news = map(forms_of, self.sides, pairing.left, levels)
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
        by_side = (
            forms_of(side, dict.fromkeys(range(len(side.parts)), 1), level)
            for side, level in zip(self.sides, self.levels, strict=True)
        )
        return [[form for forms in by_unit.values() for form in forms.values()] for by_unit in by_side]

    @cached_property
    def usual_whole(self) -> float:
        """The baseline's step without its stalls, as prices are."""
        # Other ops count through the waits for them.
        signs = [
            -1 if part.call == OVERLAP else part.call.kind in (*WORK, Kind.PYTHON, Kind.WAIT)
            for part in self.sides[0].parts
        ]
        return min(float(self.levels[0] @ signs), self.sides[0].whole)

    @cached_property
    def recomputed(self) -> list[list[Form]]:
        return [[form for form in forms if form.recomputed_ps] for forms in self.forms]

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

    @cached_property
    def own_layers(self) -> tuple[set[str], set[str]]:
        """For each side, the layers that only it has, and in which no work of the other side's runs."""
        base, new = self.sides
        olds, news = (
            {layer for part in side.parts if part.call.kind in WORK for layer in enclosing(part.call.layer)}
            for side in self.sides
        )
        shared = olds & news
        for link in self.links:
            if (call := new.parts[link.new].call).kind in WORK and call.is_product:
                shared.update(enclosing(call.layer), enclosing(base.parts[link.old].call.layer))
        return olds - shared, news - shared


def old_and_new(edits: list[Edit], belongs: Callable[[Call], object]) -> tuple[list[Form], list[Form]]:
    olds = [edit.old for edit in edits if edit.old and belongs(edit.old.call)]
    return olds, [edit.new for edit in edits if edit.new and belongs(edit.new.call)]


def time_in(forms: list[Form]) -> float:
    return sum(form.time_ps for form in forms)


def calls_in(forms: list[Form]) -> float:
    return sum(form.calls for form in forms)
