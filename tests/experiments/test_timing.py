"""The verdict of `ab` on simulated turns."""

import numpy as np
import pytest

from profdb.compare.gate.timed_verdict import is_clear, timed_verdict
from profdb.compare.thresholds import MIN_EFFECT
from profdb.compare.timing.paired import Timing, timing_of, turns_of

STEP_PS = 50e9


def simulated(seed, factor=1.0, turns=100, stall_rate=0.0, extra=lambda step: 0):
    """Two rounds on a machine whose load wanders by a factor of two or more. Each process has a speed of its own."""
    chance, rounds = np.random.default_rng(seed), []
    for _ in range(2):
        load = np.exp(np.cumsum(chance.normal(0, 0.05, 2 * turns))).reshape(turns, 2)
        load[1::2] = load[1::2, ::-1]
        times = STEP_PS * load.T * chance.lognormal(0, 0.05, (2, turns)) * chance.lognormal(0, 0.01, (2, 1))
        times[1] *= factor + np.array([extra(step) for step in range(turns)])
        times += 4 * STEP_PS * (chance.random((2, turns)) < stall_rate)
        rounds.append(turns_of(times.tolist(), 1))
    return timing_of(rounds, "host", 1)


@pytest.mark.parametrize("stall_rate", [0, 0.05])
@pytest.mark.parametrize(("factor", "word"), [(1, "same"), (1.1, "slower"), (0.88, "faster")])
def test_the_interval_holds_the_truth_and_the_verdict_is_right(factor, word, stall_rate):
    timings = [simulated(seed, factor, stall_rate=stall_rate) for seed in range(100)]
    words = [timed_verdict(timing, MIN_EFFECT, 0) for timing in timings]
    assert sum(timing.low <= factor - 1 <= timing.high for timing in timings) >= 97
    assert words.count(word) + words.count("unknown") >= 98
    # It takes longer to rule a change out than to find one.
    assert words.count(word) >= (30 if word == "same" else 80)


@pytest.mark.parametrize("stall_rate", [0, 0.02])
def test_a_cost_in_every_tenth_step_is_not_taken_for_the_machine(stall_rate):
    timings = [
        simulated(seed, stall_rate=stall_rate, extra=lambda step: 3 * (step % 10 == 0)) for seed in range(20)
    ]
    assert all(timed_verdict(timing, MIN_EFFECT, 0) in ("slower", "unknown") for timing in timings)
    assert np.median([timing.change for timing in timings]) == pytest.approx(0.3, abs=0.04)


def test_rounds_that_disagree_prove_nothing():
    rounds = [turns_of(([100] * 200, [new] * 200), 1) for new in (100, 130)]
    assert timed_verdict(timing_of(rounds, "host", 1), MIN_EFFECT, 0) == "unknown"


def test_one_pair_of_processes_shows_a_change_only_on_steady_hardware():
    pair = [turns_of(([100] * 5, [125] * 5), 5)]
    words = [timed_verdict(timing_of(pair, side, 1), MIN_EFFECT, 0) for side in ("host", "device")]
    assert words == ["unknown", "slower"]


def test_only_whole_turns_of_both_sides_count_and_a_larger_batch_counts_by_sample():
    timing = timing_of([turns_of(([10, 10, 30, 30, 99], [30, 30, 90, 90, 5, 5, 5]), 2)], "host", 4)
    assert (timing.steps, timing.base_ps, timing.new_ps, timing.change) == (4, 20, 60, -0.25)


@pytest.mark.parametrize(
    ("change", "margin", "work", "word", "clear"),
    [
        (0.051, 0.02, 0, "slower", True),
        (0.049, 0.02, 0, "unknown", False),
        (0.02, 0.01, 0, "same", True),
        (0.01, 0.03, 0.02, "slower", True),
        (0.01, 0.10, 0.02, "slower", False),
        (0.0, 0.02, 0.2, "same", True),
        (-0.2, 0.05, 0.02, "faster", True),
        (-0.02, 0.01, -0.02, "faster", True),
        (-0.01, 0.03, -0.02, "same", False),
        (0.0, 0.01, -0.02, "same", True),
    ],
)
def test_timing_and_changed_work_make_one_verdict(change, margin, work, word, clear):
    timing = Timing(1, 1 + change, change, change - margin, change + margin, 100, 2, 0, False)
    assert (timed_verdict(timing, MIN_EFFECT, work), is_clear(timing, MIN_EFFECT, work)) == (word, clear)
