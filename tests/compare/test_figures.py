"""Throughput, idle time and the other figures of a whole run, in `trend`, `check` and budgets."""

import json

import pytest

from tests.builders import US, save
from tests.builders.transformer import Transformer
from tests.test_reports import PEAKS, rank


def test_throughput_comes_from_tags_or_shapes(load, db, rows):
    content = Transformer(lengths=(30, 34) * 2).trace()
    load(content, run="shapes")
    load(
        content,
        run="tags",
        tags={"train.batch_size": "16", "eval.batch_size": "4", "grad_accum": "2", "seq_len": "10"},
    )
    found = rows(
        "select run, samples_per_step, tokens_per_step, batch_source, tokens_per_s * step_time_ps / 1e12 "
        "from throughput order by run"
    )
    assert found == [
        ("shapes", 8, 256, "shapes", pytest.approx(256)),
        ("tags", 32, 320, "tags", pytest.approx(320)),
    ]


def test_model_flops_utilization_is_over_the_whole_step(load, db):
    load({f"rank{number}.pt.trace.json": rank(number) for number in (0, 1)})
    save(db.path / "peaks.csv", PEAKS)
    assert db.trend(metric="mfu").rows[0][2] == pytest.approx(2e8 / (1e12 * 1e-3))


@pytest.fixture
def slower(begin_with):
    @begin_with
    def runs(add):
        for number in range(5):
            add(f"main-{number}", gpu="Test GPU", tags={"batch_size": "32"})
        add("new", gpu="Test GPU", gap=1000, tags={"batch_size": "32"})


@pytest.mark.parametrize(
    ("budgets", "status"),
    [
        (["step_time=+5%"], 1),
        (["step_time=+40%", "samples_per_s=-30%", "samples_per_s>=5k", "idle=2ms", "layer:block_0=+5%"], 0),
        (["samples_per_s=8000"], 1),
        (["samples_per_s>=8e3"], 1),
        (["samples_per_s=-10%"], 1),
        (["step_time=>5ms"], 1),
        (["samples_per_s<=8000"], 0),
        (["tokens_per_s=1"], 2),
        (["busy=40"], 2),
    ],
)
def test_relative_limits_and_lower_bounds(slower, cli, budgets, status):
    words = [word for budget in budgets for word in ("--budget", budget)]
    assert cli("check", "new", "-b", "main-*", "--min-effect", "90%", *words).status == status


def test_a_relative_budget_needs_a_baseline(slower, cli):
    assert "needs a baseline" in cli("check", "new", "--budget", "step_time=+5%").err
    assert cli("check", "new", "-b", "none-*", "--allow-no-baseline", "--budget", "step_time=+5%").status == 2


def test_a_first_run_names_the_budgets_that_were_not_judged(slower, cli):
    cli("tag", "new", "model=second")
    done = cli("check", "new", "--tag", "model=second", "--allow-no-baseline", "--budget", "step_time=+5%")
    assert done.status == 0 and "step_time=+5% was not judged" in done.out + done.err
    assert cli("check", "new", "--tag", "model=secnod", "--allow-no-baseline").status == 2


def test_a_figure_is_judged_against_the_baselines_spread(slower, db, cli):
    assert db.check("main-4", "main-*", metric="samples_per_s").passed
    (row,) = json.loads(cli("check", "new", "-b", "main-*", "-m", "samples_per_s", "--format", "json").out)
    assert (row["name"], row["net_change"]) == ("samples_per_s", pytest.approx(-1000 / 4534, abs=0.01))
    idle = [row[2] for row in db.trend(metric="idle").rows]
    assert idle[-1] - idle[0] == pytest.approx(1000 * US, rel=0.02)


def test_more_idle_time_is_named_by_its_cause(slower, db):
    assert "the device waits for Python" in next(iter(db.check("new", "main-*")))["why"]
    first = next(iter(db.diff("main-0", "new").parts))
    assert (first["name"], first["delta_ps"]) == ("time between ops", pytest.approx(1000 * US, rel=0.05))
