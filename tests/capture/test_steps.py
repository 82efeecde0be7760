"""What a step is, in loops that make that hard to tell."""

import random
from itertools import accumulate

import pytest

from profdb.capture.steps.slowdown import SlowdownDetector

CASES = "step_cases.py"
PRODUCTS = "select sum(occurrences) / any_value(steps) from op_metrics join runs using (run) where op = 'aten::addmm'"
MS = 10**6


@pytest.mark.parametrize(
    ("name", "ends_at", "first_step", "products"),
    [
        ("accumulation", "update", 3, 20),
        ("update_for_each_group", "update", 3, 2),
        ("optimizer_in_backward", "update", 3, 2),
        ("update_by_hand", "backward", 3, 2),
        ("unused_optimizer", "backward", 3, 2),
        ("evaluation", "forward", 3, 2),
        ("evaluation_before_training", "update", 3, 2),
        ("evaluation_inside_the_first_step", "update", 5, 2),
        ("endless_step", "update", 5, 2),
        ("named_function", "function", 3, 2),
        ("named_method", "function", 3, 2),
        ("nested_function", "function", 3, 2),
        ("fork_in_every_step", "update", 3, 2),
    ],
)
def test_five_whole_steps_are_profiled(case, db, rows, name, ends_at, first_step, products):
    captured = case(name)
    assert (captured["step_ends_at"], captured.steps) == (ends_at, list(range(first_step, first_step + 5)))
    (outcome,) = db.ingest(captured.folder, jobs=1)
    assert outcome.problems == [] and rows(PRODUCTS) == [(products,)]


@pytest.mark.parametrize("name", ["plain_block", "block_without_a_module"])
def test_a_plain_block_is_one_step(case, db, rows, name):
    db.ingest(case(name).folder, jobs=1)
    assert (case(name)["reason"], rows("select steps from runs"), rows(PRODUCTS)) == ("block", [(1,)], [(2,)])


def test_skipped_updates_are_steps_but_do_not_stand_for_the_run(case):
    captured = case("skipped_updates")
    if captured.result == "absent":
        pytest.skip("this PyTorch has no scaler for the CPU")
    assert (captured.steps, len(captured.logged)) == ([9, 10, 11, 12, 13], 19)


def test_the_log_has_the_trainings_steps_and_marks_those_under_the_profiler(case):
    logged = case("evaluation_before_training").logged
    assert [(step, profiler_on) for step, _, profiler_on in logged][2:] == [(n, n < 8) for n in range(3, 9)]
    assert len(case("second_optimizer_takes_over").logged) == 19


def test_a_window_ends_in_an_evaluation_and_not_after_it(case):
    assert case("evaluation_inside_the_first_step").result is False


def test_a_named_function_slows_python_down_only_until_its_second_call(case):
    assert case("named_function").result is True


def test_a_forked_child_has_no_profiler(case):
    assert case("fork_in_every_step").result == [0] * 9


def test_a_second_capture_has_the_peak_of_the_first(case, db, rows):
    db.ingest([case("first_of_two").folder, case("second_of_two").folder], jobs=1)
    (first,), (second,) = rows("select peak_bytes from run_summaries")
    # Two tensors of 4,000 bytes, and a step's small ones.
    assert first == second and 8000 <= first < 10_000


def slowdowns(durations_ms):
    detector = SlowdownDetector()
    return [step for step, each in enumerate(durations_ms) if detector.has_slowed(round(each * MS))]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("usual_ms", [3, 100, 5000])
def test_only_a_slowdown_that_lasts_is_one(seed, usual_ms):
    chance = random.Random(seed)
    steady = [usual_ms * (chance.uniform(0.85, 1.15) + 300 * (step % 500 == 499)) for step in range(3000)]
    assert slowdowns(steady) == []
    slower = [1.5 * each for each in steady]
    (noticed,) = slowdowns(steady + slower)
    assert 0 < sum(slower[: noticed - 3000]) < 2500 + sum(steady) / 10


def test_a_slowdown_is_seen_where_the_host_waits_only_now_and_then():
    def job(gpu_ms):
        return ([1] * 19 + [20 * gpu_ms - 19]) * 30

    assert slowdowns(job(100)) == [] and len(slowdowns(job(100) + job(130))) == 1


def test_a_slow_creep_is_a_slowdown():
    assert len(slowdowns(accumulate([0.01] * 4000, initial=100))) == 1
