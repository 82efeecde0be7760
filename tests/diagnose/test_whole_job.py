"""What `advise` says of a recording: lines of code, graph breaks, slowdowns and stalls."""

import random

import pytest

from tests.builders import MS
from tests.builders.recording import step_log, window


def findings(db, *kinds):
    return [row for row in db.advise("run") if row["kind"] in kinds]


def noisy(seed, durations_ms):
    chance = random.Random(seed)
    return step_log([each * chance.uniform(0.95, 1.05) for each in durations_ms])


def test_findings_name_and_quote_their_lines(db, load, cli):
    load(window(log=1000, breaks=[("y = x @ weights", "Unsupported Tensor.item() call")]))
    assert {row["kind"]: (row["source_line"], row["line_text"]) for row in db.advise("run")} == {
        "stall": ("train.py:4", "log(y)"),
        "input": ("train.py:1", "for x in loader:"),
        "graph-break": ("train.py:2", "y = x @ weights"),
    }
    said = cli("advise", "run").out
    assert (
        "\n    train.py:4  log(y)\n" in said and "graph break here (Unsupported Tensor.item() call)" in said
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_slowdown_has_its_step_and_the_line_that_the_windows_blame(db, load, seed):
    onset = random.Random(seed).randint(1000, 3000)
    later = window(first=onset + 900, log=2300, reason="slowdown")
    load(window() | later | noisy(seed, [1.1] * (onset - 1) + [3.1] * 2000))
    (found,) = findings(db, "slowdown", "periodic-stall")
    assert (found["name"], found["source_line"]) == (f"from step {onset}", "train.py:4")
    assert (found["saving_ps"], found["saving_share"]) == pytest.approx((2 * MS, 2 / 3.1), rel=0.01)
    assert "2.00 ms more outside any op" in found["evidence"]


@pytest.mark.slow
def test_a_slowdown_that_passes_is_a_note(db, load):
    load(window() | noisy(0, [100] * 99 + [200] * 50 + [100] * 300))
    assert findings(db, "slowdown", "periodic-stall") == []
    assert any(note.startswith("Steps 100 to 149 took") for note in db.advise("run").notes)


@pytest.mark.parametrize("seed", range(3))
def test_an_evaluation_and_a_checkpoint_each_get_their_cost(db, load, seed):
    load(
        window() | noisy(seed, [100 + 400 * (at % 20 == 0) + 2500 * (at % 50 == 0) for at in range(1, 1001)])
    )
    assert {row["name"]: row["saving_ps"] / MS for row in findings(db, "slowdown", "periodic-stall")} == {
        "every 20 steps": pytest.approx(20, rel=0.1),
        "every 50 steps": pytest.approx(50, rel=0.1),
    }


def test_long_steps_without_a_period(db, load):
    load(window() | noisy(0, [100 + 9000 * (at in (130, 370, 540, 870)) for at in range(1, 1001)]))
    (found,) = findings(db, "slowdown", "periodic-stall")
    assert (found["name"], found["saving_ps"]) == ("long steps", pytest.approx(36 * MS, rel=0.05))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_a_noisy_job_has_neither(db, load, seed):
    chance = random.Random(seed)
    load(window() | step_log([100 * chance.lognormvariate(0, 0.15) for _ in range(3000)]))
    assert findings(db, "slowdown", "periodic-stall") == []


def test_a_host_that_waits_for_its_gpu_now_and_then_has_no_stall(db, load):
    # The GPU needs 0.65 ms a step.
    load(window() | step_log([0.1 + 11 * (at % 20 == 0) for at in range(1, 1001)]))
    assert findings(db, "slowdown", "periodic-stall") == []


def test_the_unprofiled_step_leaves_out_the_warm_up_and_what_the_profiler_disturbs(load, rows):
    load(window() | step_log([900, 50, 50, 50, 50, 700, 10, 20, 30]))
    assert rows("select steps, counted_steps, unprofiled_step_ps from job_times") == [(10, 3, 20 * MS)]
