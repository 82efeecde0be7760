"""Pairing equal work at the finest level that both sides share."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from math import isclose, log
from typing import NamedTuple

from profdb.compare.load.calls import WORK, Call
from profdb.compare.work.sides import Side

# What is left of a part after rounding.
_NOTHING = 1e-6
Key = Callable[[Call], Hashable]


class Link(NamedTuple):
    """Positions among the sides' parts, and the share of each that does the other's work."""

    old: int
    new: int
    old_share: float
    new_share: float


class Pairing:
    def __init__(self, base: Side, new: Side, is_timed: bool) -> None:
        """Only for time does a number of calls say that the work changed."""
        self._sides, self._is_timed = (base, new), is_timed
        self.links: list[Link] = []
        # For each side: by part, the share that has no partner.
        self.left = [dict.fromkeys(range(len(side.parts)), 1.0) for side in self._sides]
        self._pair(lambda call: call)
        self._pair(lambda call: (call.layer, call.phase, call.form))
        self._pair(lambda call: (call.layer, call.form))
        if not is_timed:
            self._pair(lambda call: call.unit)
        self._pair(lambda call: call.form if call.kind in WORK else None)
        # A graph's replay has no shapes, and any launch can come from another op.
        self._pair(_launch_without_shapes, _launch)
        self._pair(_launch, _launch_without_shapes)
        self._pair_across_ops()

    def _pair_across_ops(self) -> None:
        """An op that both sides still have has other shapes, which a kernel's grid need not show."""
        old, new = (
            {side.parts[at].call.op for at in left} for side, left in zip(self._sides, self.left, strict=True)
        )
        self._pair(lambda call: None if call.op in old and call.op in new else _launch(call))

    def _pair(self, old_key: Key, new_key: Key | None = None) -> None:
        buckets: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for which, key_of in enumerate((old_key, new_key or old_key)):
            for at in self.left[which]:
                buckets[key_of(self._sides[which].parts[at].call)][which].append(at)
        for key, members in buckets.items():
            if key is not None and all(members) and (taken := self._equal_shares(members)):
                self._link(members, taken)

    def _equal_shares(self, members: tuple[list[int], list[int]]) -> tuple[float, float] | None:
        """How much of what is left on each side is the same work."""
        calls, costs, slack, cost_slack, is_exact, is_sized = [0.0, 0.0], [0.0, 0.0], 0.0, 0.0, True, True
        for which, positions in enumerate(members):
            for at in positions:
                part, left = self._sides[which].parts[at], self.left[which][at]
                if part.call.kind not in WORK:
                    return 1, 1
                calls[which] += part.calls * left
                costs[which] += part.cost * left
                slack, cost_slack = max(slack, part.slack), max(cost_slack, part.cost_slack)
                is_sized &= bool(part.call.shapes or part.call.grid)
                is_exact &= bool(part.call.shapes) and not part.call.is_ragged
        if not self._is_timed:
            return 1, 1
        if (
            not is_exact
            and all(costs)
            and all(calls)
            and abs(log(costs[1] / calls[1] / (costs[0] / calls[0]))) > cost_slack
        ):
            return None
        if not all(calls) or isclose(*calls, abs_tol=slack + _NOTHING):
            return 1, 1
        # Calls of unknown size need not be alike, so no part of them can stand for another.
        return (min(calls) / calls[0], min(calls) / calls[1]) if is_sized else None

    def _link(self, members: tuple[list[int], list[int]], taken: tuple[float, float]) -> None:
        """Both lists are walked at the pace of their time, so that equal work in other layers shows no change."""
        if taken == (1, 1) and len(members[0]) == len(members[1]) == 1:
            (old,), (new,) = members
            self.links.append(Link(old, new, self.left[0].pop(old), self.left[1].pop(new)))
            return
        stacks = []
        for side, left, positions, share in zip(self._sides, self.left, members, taken, strict=True):
            weights = [abs(float(side.usual[-1, at])) * left[at] + _NOTHING for at in positions]
            whole = sum(weights)
            stacks.append(
                [
                    (at, weight / whole, left[at] * share * whole / weight)
                    for at, weight in zip(positions, weights, strict=True)
                ]
            )
            for at in positions:
                left[at] *= 1 - share
                if left[at] < _NOTHING:
                    del left[at]
        olds, news = stacks
        while olds and news:
            (old, old_span, old_rate), (new, new_span, new_rate) = olds.pop(), news.pop()
            span = min(old_span, new_span)
            self.links.append(Link(old, new, span * old_rate, span * new_rate))
            if old_span > span:
                olds.append((old, old_span - span, old_rate))
            if new_span > span:
                news.append((new, new_span - span, new_rate))


def _launch(call: Call) -> Hashable:
    return call.launch if call.launch and call.kind in WORK else None


def _launch_without_shapes(call: Call) -> Hashable:
    return None if call.shapes else _launch(call)
