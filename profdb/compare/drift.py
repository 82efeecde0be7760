"""How much faster or slower the machine was, judging by what did not change."""

from typing import NamedTuple

import numpy as np

from profdb.compare.naming import Unit
from profdb.compare.robust import MAD_TO_SD
from profdb.model.aliases import Floats, Ints
from profdb.model.layers import unnumbered

_LEAST_VOTERS = 3
# In logarithms: how far apart unchanged things lie, and how far machines tend to drift.
_AGREEMENT, _USUAL_DRIFT = 0.1, 0.5
_MIDDLE = np.linspace(0.35, 0.65, 7).tolist()


class Drift(NamedTuple):
    factor: float = 1.0
    # Of the unchanged things around the drift, in logarithms.
    scatter: float = 0.0


class DriftGauge:
    """A busy machine slows some kinds of op more than others, and every layer alike.

    So an op is held against the other ops, and a layer against the other layers.
    """

    def __init__(self, units: list[Unit], reference: Floats) -> None:
        self._computes = np.array([unit.kind == "compute" for unit in units])
        self._reference = reference * self._computes
        layers, self._layer = np.unique([unit.layer for unit in units], return_inverse=True)
        self._layer_reference = self._by_layer(reference)
        # One change can reach all the repeats of a layer, so together they have one layer's say.
        repeats = np.unique([unnumbered(layer) for layer in layers.tolist()], return_inverse=True)[1]
        self._layer_votes = _votes(
            self._layer_reference, repeats, np.sqrt(np.bincount(repeats, self._layer_reference))
        )
        self._unit_votes = _votes(self._reference, self._layer, self._layer_votes)

    def of_ops(self, amounts: Floats) -> Drift:
        return agreed(amounts, self._reference, self._unit_votes) or Drift()

    def of_layers(self, amounts: Floats) -> Drift:
        by_layers = agreed(self._by_layer(amounts), self._layer_reference, self._layer_votes)
        return by_layers or self.of_ops(amounts)

    def _by_layer(self, amounts: Floats) -> Floats:
        return np.bincount(self._layer, amounts * self._computes).astype(np.float64)


def _votes(amounts: Floats, group: Ints, group_votes: Floats) -> Floats:
    """Each group's votes, shared out. Square roots keep one large member from outvoting the rest."""
    votes = np.sqrt(amounts)
    return np.asarray(votes * (group_votes / np.bincount(group, votes).clip(1e-9))[group], np.float64)


def agreed(amounts: Floats, reference: Floats, votes: Floats) -> Drift | None:
    """The median ratio. Where two camps are about equally strong, the one nearer to no drift wins."""
    voting = (amounts > 0) & (votes > 0)
    # A few tiny voters beside one large one say nothing about it.
    if voting.sum() < _LEAST_VOTERS or votes[voting].max() > 0.6 * votes[voting].sum():
        return None
    ratios, votes = np.log(amounts[voting] / reference[voting]), votes[voting]
    order = np.argsort(ratios)
    ratios, votes = ratios[order], votes[order]
    guesses = _quantiles(ratios, votes, [0.4, 0.5, 0.6])
    support = np.exp(-0.5 * ((ratios - guesses[:, None]) / _AGREEMENT) ** 2) @ votes
    guess = guesses[(support / (1 + (guesses / _USUAL_DRIFT) ** 2)).argmax()]
    near = np.abs(ratios - guess) <= 3 * _AGREEMENT
    ratios, votes = ratios[near], votes[near]
    middle = _quantiles(ratios, votes, _MIDDLE).mean()
    order = np.argsort(deviations := np.abs(ratios - middle), kind="stable")
    return Drift(
        float(np.exp(middle)), float(MAD_TO_SD * _quantiles(deviations[order], votes[order], [0.5])[0])
    )


def _quantiles(rising: Floats, weights: Floats, levels: list[float]) -> Floats:
    sums = weights.cumsum()
    found: Floats = rising[sums.searchsorted(sums[-1] * np.array(levels))]
    return found
