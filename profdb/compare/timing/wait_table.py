"""Each wait of each run, step by step."""

import numpy as np

from profdb.compare.load.calls import Call, Kind, Unit
from profdb.compare.load.samples import Sample
from profdb.compare.timing.drift import slowness
from profdb.compare.timing.waiting import Waits
from profdb.compare.work.alignment import renamed
from profdb.compare.work.paired import Paired
from profdb.model.aliases import Floats
from profdb.model.layers import NO_LAYER, enclosing
from profdb.model.schema import OTHER


class WaitTable:
    def __init__(self, paired: Paired, drifts: tuple[Floats, Floats]) -> None:
        self._paired, self._drifts = paired, drifts
        olds, news = (
            {part.call.layer for part in side.parts if part.call.kind == Kind.PYTHON}
            for side in (paired.base, paired.new)
        )
        self._shared = (olds & news) | {NO_LAYER}
        # The time between ops, in each layer that both sides have.
        self.python = [Unit(Kind.PYTHON, layer, OTHER) for layer in sorted(self._shared)]
        self._base = [self._by_unit(sample, paired.layer_names) for sample in paired.base.samples]
        self._new = [self._by_unit(sample, {}) for sample in paired.new.samples]

    def of(self, *waits: Unit | Call) -> Waits:
        """Their sum."""
        units = [each.unit if isinstance(each, Call) else each for each in waits]
        base, new = (
            [
                sum((run[unit] for unit in units if unit in run), np.zeros(sample.by_step.shape[1]))
                for run, sample in zip(runs, side.samples, strict=True)
            ]
            for runs, side in ((self._base, self._paired.base), (self._new, self._paired.new))
        )
        return Waits(base, new, *(slowness(units[0], self._paired.side, each) for each in self._drifts))

    def _by_unit(self, sample: Sample, layer_names: dict[str, str]) -> dict[Unit, Floats]:
        by_unit: dict[Unit, Floats] = {}
        units, waits = self._paired.loader.units.items, (Kind.PYTHON, Kind.WAIT)
        for at, code in enumerate(sample.unit.tolist()):
            if (unit := units[code]).kind in waits:
                # The time between the ops of a layer that only one side has lay in the layer around it.
                around = [
                    layer for layer in enclosing(renamed(unit.layer, layer_names)) if layer in self._shared
                ]
                unit = unit._replace(layer=around[-1] if around else NO_LAYER)
                by_unit[unit] = by_unit.get(unit, 0) + sample.by_step[at] * sample.main_weight
        return by_unit
