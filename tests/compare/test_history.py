import json

import pytest

from tests.benchmarks.simulation import rates
from tests.builders import US
from tests.compare.conftest import LAYERS

PACES = [1, 1.2, 0.9, 1.1, 0.85, 1.25, 1, 0.95, 1.15, 0.9, 1.05, 1.2]


def test_shifts_have_their_run_cause_and_tags(add, db):
    for day, pace in enumerate(PACES):
        width = 1400 if 4 <= day < 8 else 1000
        add(f"r{day:02}", LAYERS | {"block_1": width}, pace, tags={"width": width, "seed": 1})
    found = [(row["run"], row["cause"], round(row["change"], 1), row["tags"]) for row in db.changes()]
    assert found == [
        ("r04", "block_1", 0.4, "width: 1000 → 1400"),
        ("r08", "block_1", -0.3, "width: 1400 → 1000"),
    ]


def test_single_slow_runs_are_no_shift(add, cli):
    for day, pace in enumerate(PACES):
        add(
            f"r{day:02}",
            pace=pace,
            slow=lambda _, layer, __, day=day: 4 if (day in (0, 5, 11) and layer == "embed") else 1,
        )
    assert cli("changes", "-f", "json")[:2] == (0, "[]\n")


def test_each_change_of_work_is_listed_at_its_own_run(add, db):
    commits = [{}, {"block_0": 1400}, {"block_2": 600}, {"head": 800}, {"head": 0}, {}, {}, {"embed": 900}]
    layers = LAYERS
    for day, commit in enumerate(commits):
        layers = {name: time for name, time in (layers | commit).items() if time}
        add(f"r{day}", layers, PACES[day])
    assert [(row["run"], row["cause"], row["verdict"], row["status"]) for row in db.changes()] == [
        ("r1", "block_0", "slower", "lasting"),
        ("r2", "block_2", "faster", "lasting"),
        ("r3", "head", "slower", "undone"),
        ("r4", "head", "faster", "undoing"),
        ("r7", "embed", "slower", "too new"),
    ]


def test_without_layers_the_op_is_the_cause(add, db):
    for day in range(8):
        add(
            f"r{day}",
            {"": 1000},
            slow=lambda step, layer, op, day=day: 2 if day > 3 and op == "aten::add" else 1,
        )
    assert [(row["run"], row["cause"]) for row in db.changes()] == [("r4", "aten::add")]


def test_models_and_hardware_are_separate_series(add, db):
    for day in range(6):
        add(f"a100-{day}", gpu="A100")
    for day in range(6):
        add(f"h100-{day}", LAYERS | {"embed": 500 if day < 3 else 900}, 0.5, gpu="H100")
        add(f"other-{day}", {"x": 300, "y": 300, "z": 4000}, gpu="A100")
    assert [(row["run"], row["cause"]) for row in db.changes()] == [("h100-3", "embed")]


def test_the_sample_history_shifts_where_its_config_does(samples):
    assert [(row["run"], row["cause"], row["tags"]) for row in samples.changes()] == [
        ("night-09", "block_1/ffn", "ffn_widths: 256-256-256 → 256-768-256")
    ]


def test_the_sample_historys_regression_shows_in_its_step_time_and_has_a_line(samples, cli):
    step_times = samples.trend("night-*").column("step_time_ps")
    assert min(step_times[8:]) > 1.1 * max(step_times[:8])
    assert all(samples.check(f"night-0{night}", "night-0[1-8]").passed for night in (1, 6))
    why, line, others = cli("changes", "--store", samples.path).out.splitlines()[-3:]
    assert why.startswith("  └ aten::mm") and line.startswith("    tiny_lm.py:27  return nn.functional.gelu")
    assert others.startswith("    Also: +") and others.endswith("at tiny_lm.py:61")


def test_trend_follows_a_figure_in_date_order(add, db, cli):
    add("z", peak=1000, tags={"team": "a"})
    add("y", LAYERS | {"block_1": 2000}, peak=3000, tags={"team": "b"})
    add("x", peak=2000, steps=2, tags={"team": "a"})
    assert db.trend(metric="peak_memory").column("peak_bytes") == [1000, 3000, 2000]
    assert db.trend(layer="block_1").column("time_ps") == pytest.approx(
        [1000 * US, 2000 * US, 1000 * US], rel=0.02
    )
    assert db.trend("z", op="aten::mm", layer="block_*").column("time_ps") == pytest.approx(
        [1500 * US], rel=0.02
    )
    grouped = json.loads(cli("trend", "--by", "team", "-f", "json").out)
    assert [(row["team"], row["run"]) for row in grouped] == [("a", "z"), ("a", "x"), ("b", "y")]
    assert "█" in cli("trend").out and "accelerator" in cli("trend", "-m", "utilization").out


@pytest.mark.slow
def test_simulated_noise_rarely_alarms_and_large_slowdowns_are_named():
    assert rates("noisy", "none", 0, trials=300).alarms <= 0.05
    assert rates("noisy", "one layer", 0.5, trials=50).named >= 0.9
