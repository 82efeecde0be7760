"""The short cuts for many rising times give what a plain search gives."""

import numpy as np
import pytest

from profdb.ingest.rollup.timeline.stretches import Schedule, Stretches
from profdb.model.arrays import count_until


@pytest.mark.parametrize("seed", range(40))
def test_counting_edges_agrees_with_a_search(seed):
    chance = np.random.default_rng(seed)
    edges = np.sort(chance.integers(0, 300, chance.choice([0, 1, 20, 900])))
    times = chance.integers(-20, 320, chance.choice([0, 5, 400]))
    for own in (times, np.sort(times)):
        for side in ("left", "right"):
            assert count_until(edges, own, side).tolist() == edges.searchsorted(own, side).tolist()


@pytest.mark.parametrize("seed", range(40))
def test_each_moment_of_a_cut_interval_has_the_schedules_owner(seed):
    chance = np.random.default_rng(seed)
    edges = np.sort(chance.integers(0, 500, 2 * chance.choice([0, 1, 30])))
    schedule = Schedule.of(Stretches(edges[::2], edges[1::2], np.arange(len(edges) // 2)))
    starts = np.sort(chance.integers(-10, 510, 150))
    ends = starts + chance.integers(-1, chance.choice([2, 40]), len(starts))
    pieces, interval = schedule.cut(starts, ends)
    found = [
        (its, moment, owner)
        for its, start, end, owner in zip(interval, *pieces, strict=True)
        for moment in range(start, end)
    ]
    assert found == [
        (its, moment, schedule.owner[schedule.edges <= moment][-1])
        for its, (start, end) in enumerate(zip(starts, ends, strict=True))
        for moment in range(start, end)
    ]
