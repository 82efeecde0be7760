"""The paired work of two sides, as the matrices that the test of speed takes."""

from collections import defaultdict

import numpy as np

from profdb.compare.load.calls import WORK, Call, Unit
from profdb.compare.load.outliers import steady
from profdb.compare.thresholds import VALUES_TO_TELL_OUTLIERS
from profdb.compare.work.pairing import Link, Pairing
from profdb.compare.work.sides import Side
from profdb.model.aliases import Floats
from profdb.model.codes import Codes


class Unchanged:
    def __init__(self, base: Side, new: Side, pairing: Pairing, is_timed: bool) -> None:
        """Memory and flops are exact, so there the work that only one side has is tested with the rest."""
        self._sides = base, new
        links = [link for link in pairing.links if new.parts[link.new].call.kind in WORK]
        self._calls = [new.parts[link.new].call for link in links]
        if not is_timed:
            gone, added = pairing.left
            links += [Link(at, 0, 1, 0) for at in gone] + [Link(0, at, 0, 1) for at in added]
            self._calls += [base.parts[at].call for at in gone] + [new.parts[at].call for at in added]
        self._links = links
        units: Codes[Unit] = Codes()
        self._unit_of_link = np.array([units(call.unit) for call in self._calls], np.int64)
        self.units = units.items
        columns = np.array(links, np.float64).reshape(-1, 4).T
        self.base, self.new = (
            np.array(
                [
                    np.bincount(self._unit_of_link, run[part.astype(np.int64)] * share, len(self.units))
                    for run in side.usual
                ],
                np.float64,
            )
            for side, part, share in zip(self._sides, columns[:2], columns[2:], strict=True)
        )

    @property
    def share(self) -> float:
        """Of the candidate's work."""
        new = self._sides[1]
        return float(
            self.new[-1].sum() / (new.usual[-1] @ [part.call.kind in WORK for part in new.parts] or 1)
        )

    def by_step(self, all_units: list[Unit]) -> Floats:
        """One row per step of the candidate's latest run."""
        sample = self._sides[1].samples[-1]
        row_of = {all_units[code][1:]: row for row, code in enumerate(sample.unit.tolist())}
        steps = sample.by_step[[row_of.get(unit[1:], 0) for unit in self.units]]
        # Where one of a few steps stalls, others may have, so the stall stays as a sign of noise.
        steps = steady(steps) if steps.shape[1] >= VALUES_TO_TELL_OUTLIERS else steps
        means = steps.mean(axis=1)
        return np.asarray(steps.T * self.new[-1] / np.where(means > 0, means, 1), np.float64)

    def calls_by_unit(self, levels: tuple[Floats, Floats]) -> dict[int, list[tuple[Call, float, float]]]:
        """Each call with its amounts before and after."""
        found = defaultdict(list)
        before, after = (level.tolist() for level in levels)
        for unit, call, link in zip(self._unit_of_link.tolist(), self._calls, self._links, strict=True):
            found[unit].append((call, before[link.old] * link.old_share, after[link.new] * link.new_share))
        return found
