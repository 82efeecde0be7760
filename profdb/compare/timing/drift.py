"""How much faster or slower the machine was, judging by what did not change."""

import numpy as np

from profdb.compare.load.calls import IDLE_WAIT, OVERLAP, Call, Kind, Unit
from profdb.compare.load.outliers import MAD_TO_SD
from profdb.compare.thresholds import DRIFT_AGREEMENT, MOST, OUTLIER_DEVIATIONS, USUAL_DRIFT
from profdb.model.aliases import Floats, Ints
from profdb.model.layers import unnumbered

_LEAST_VOTERS = 3
# The percentiles that are tried as the drift, and those around the best that are then averaged.
_GUESSES, _MIDDLE = [40, 50, 60], list(range(35, 70, 5))


class DriftGauge:
    """A busy machine slows some kinds of op more than others, and every layer alike.

    So an op is held against the other ops, and a layer against the other layers.
    """

    def __init__(self, units: list[Unit], reference: Floats) -> None:
        self._computes = np.array([unit.kind == Kind.COMPUTE for unit in units], np.bool_)
        self._reference = reference * self._computes
        layers, self._layer = np.unique([unit.layer for unit in units], return_inverse=True)
        self._layer_reference = self._by_layer(reference)
        # One change can reach all the repeats of a layer, so together they have one layer's say.
        repeats = np.unique([unnumbered(layer) for layer in layers.tolist()], return_inverse=True)[1]
        self._layer_votes = _votes(
            self._layer_reference, repeats, np.sqrt(np.bincount(repeats, self._layer_reference))
        )
        self._unit_votes = _votes(self._reference, self._layer, self._layer_votes)

    def of_ops(self, amounts: Floats) -> float:
        return _agreed(amounts, self._reference, self._unit_votes) or 1

    def of_layers(self, amounts: Floats) -> float:
        """The drift of a run."""
        return _agreed(self._by_layer(amounts), self._layer_reference, self._layer_votes) or self.of_ops(
            amounts
        )

    def scatter(self, amounts: Floats) -> float:
        """The standard deviation of the unchanged ops around their drift, in logarithms."""
        voting, drift = (
            (amounts > 0) & (self._unit_votes > 0),
            _agreed(amounts, self._reference, self._unit_votes),
        )
        if drift is None:
            return 0
        deviations = np.abs(np.log(amounts[voting] / self._reference[voting] / drift))
        return MAD_TO_SD * float(_percentiles(deviations, self._unit_votes[voting], [50])[0])

    def _by_layer(self, amounts: Floats) -> Floats:
        return np.bincount(self._layer, amounts * self._computes).astype(np.float64)


def _votes(amounts: Floats, group: Ints, group_votes: Floats) -> Floats:
    """Each group's votes, shared out. Square roots keep one large member from outvoting the rest."""
    votes = np.sqrt(amounts)
    return np.asarray(votes * (group_votes / np.bincount(group, votes).clip(1))[group], np.float64)


def _agreed(amounts: Floats, reference: Floats, votes: Floats) -> float | None:
    """The median ratio. Where two camps are about equally strong, the one nearer to no drift wins."""
    voting = (amounts > 0) & (votes > 0)
    # A few tiny voters beside one large one say nothing about it.
    if voting.sum() < _LEAST_VOTERS or votes[voting].max() > MOST * votes[voting].sum():
        return None
    ratios, votes = np.log(amounts[voting] / reference[voting]), votes[voting]
    guesses = _percentiles(ratios, votes, _GUESSES)
    support = np.exp(-(((ratios - guesses[:, None]) / DRIFT_AGREEMENT) ** 2) / 2) @ votes
    guess = guesses[(support / (1 + (guesses / USUAL_DRIFT) ** 2)).argmax()]
    near = np.abs(ratios - guess) <= OUTLIER_DEVIATIONS * DRIFT_AGREEMENT
    return float(np.exp(_percentiles(ratios[near], votes[near], _MIDDLE).mean()))


def _percentiles(values: Floats, weights: Floats, levels: list[int]) -> Floats:
    order = np.argsort(values)
    sums = weights[order].cumsum()
    found: Floats = values[order[sums.searchsorted(sums[-1] * np.array(levels) / 100)]]
    return found


def slowness(unit: Unit | Call, side: str, drifts: Floats) -> Floats:
    """How far each run's drift carries over to a unit. A GPU's speed says nothing about its host's."""
    if unit.kind == Kind.COMPUTE or unit.op == OVERLAP.op:
        return drifts
    if side == "device":
        return np.ones_like(drifts)
    # A slow CPU explains slow input and collectives, but a fast one need not speed them up.
    return drifts if unit.kind in (Kind.PYTHON, Kind.ERRATIC) or unit.op == IDLE_WAIT.op else drifts.clip(1)
