"""The gate never passes for lack of data, and has status 1 only for a regression."""

import json
import os
import subprocess

import numpy as np
import pytest

from profdb.compare.timing.noise import Scale
from tests.builders import US
from tests.builders.kineto import training
from tests.compare.conftest import LAYERS
from tests.conftest import COMMAND


@pytest.fixture
def main(begin_with):
    @begin_with
    def runs(add):
        for number in range(5):
            add(f"main-{number}")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--rule", "select 1; select 1 where false"], "2 statements"),
        (["--rule", "select * from events where duration_ps > 0"], "--no-events"),
        (["--min-effect", "5"], "5%"),
        (["--budget", "step_time"], "KEY=VALUE"),
        (["--budget", "layer:nowhere=1ms"], "nowhere"),
    ],
)
def test_a_question_that_cannot_be_answered_has_status_2(main, cli, words, cause):
    done = cli("check", "main-4", "-b", "main-*", *words)
    assert (done.status, cause in done.err) == (2, True)


def test_a_metric_that_only_the_baseline_has(main, load, cli):
    without_memory = json.loads(training(LAYERS))
    without_memory["traceEvents"] = [each for each in without_memory["traceEvents"] if each["ph"] == "X"]
    load(json.dumps(without_memory), run="new")
    assert "has no peak memory" in cli("check", "new", "-b", "main-*").err
    assert cli("check", "new", "-b", "main-*", "--metric", "time", "--min-effect", "5%").status == 0


def test_every_budget_counts(main, cli):
    budgets = ["--budget", "step_time=1ms", "--budget", "step_time=1s"]
    assert [cli("check", "main-0", *words).status for words in (budgets, budgets[2:] + budgets[:2])] == [1, 1]


def test_a_damaged_baseline_run_is_left_out_and_named(main, load, cli):
    load(training(LAYERS)[:3000], run="main-cut")
    done = cli("check", "main-4", "-b", "main-*")
    assert (done.status, "main-cut" in done.err) == (0, True)


def test_last_takes_the_runs_before_the_judged_one(main, add, db):
    for run in ("main-5", "main-6", "main-7", "main-8"):
        add(run, layers=LAYERS | {"block_1": 2000})
    assert db.check("main-5", "main-*", last=3).column("name") == ["block_1"]


def test_a_closed_standard_error_changes_no_status(main, db):
    words = [*COMMAND, "--store", db.path, "check", "main-4", "-b", "main-*", "--format", "json"]
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(words, stdout=subprocess.DEVNULL, stderr=writer).returncode == 0
    os.close(writer)


@pytest.mark.parametrize(("period", "steps"), [(5, 10), (10, 20), (10, 32)])
def test_a_periodic_cost_is_no_outlier(add, db, period, steps):
    for number in range(5):
        add(f"main-{number}", steps=steps)
    add("new", steps=steps, slow=lambda step, layer, _: 6 if (step % period, layer) == (3, "embed") else 1)
    (row,) = db.check("new", "main-*")
    assert (row["name"], row["net_ps"]) == ("embed", pytest.approx(2500 * US / period, rel=0.1))


def test_a_layer_is_tested_at_any_depth(add, db):
    around = "/".join(f"level{'x' * depth}" for depth in range(12))
    layers = {f"{around}/{name}": time for name, time in LAYERS.items()}
    for number in range(5):
        add(f"main-{number}", layers=layers)
    add("new", layers=layers, slow=lambda _, layer, __: 1.5 if layer.endswith("block_1") else 1)
    assert db.check("new", "main-*").column("name") == [f"{around}/block_1"]


@pytest.mark.parametrize(
    "change",
    [{"wait": 2000}, {"gap": 2000}, {"peak": 9000}, {"pace": 3}, {"layers": LAYERS | {"embed": 1500}}],
)
def test_trend_takes_every_name_that_check_prints(main, add, db, change):
    add("new", **change)
    *_, usual, new = db.trend(op=db.check("new", "main-*").column("name")[0]).rows
    assert new[2] > 1.3 * usual[2]


def test_the_bound_of_the_noise_model_holds_for_normal_noise():
    chance = np.random.default_rng(0)
    for runs in (5, 8, 30):
        logs = chance.normal(0, 0.01, (runs + 1, 20_000))
        shift = Scale(1e-9, 0, 0.01, 0.05).compare(np.exp(logs[:-1]), np.exp(logs[-1:]))
        assert (shift.net > shift.limit).mean() == pytest.approx(0.05, abs=0.006)
