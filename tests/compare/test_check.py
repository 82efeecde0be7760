import json

import pytest

from tests.builders import US, allocation_log
from tests.builders.kineto import OPS, training
from tests.compare.conftest import LAYERS


@pytest.fixture
def baseline(add):
    def baseline(paces=(1, 1.3, 0.8, 1.1, 0.9, 1.2), **options):
        for number, pace in enumerate(paces):
            add(f"main-{number}", pace=pace, **options)

    return baseline


def test_drift_passes_and_a_slower_layer_fails(baseline, add, cli):
    baseline()
    add("slow-machine", pace=1.35)
    add("regressed", LAYERS | {"block_1": 1200}, pace=0.8)
    assert cli("check", "slow-machine", "--baseline", "main-*", "-f", "json")[:2] == (0, "[]\n")
    done = cli("check", "regressed", "--baseline", "main-*", "-f", "json")
    assert (done.status, [row["name"] for row in json.loads(done.out)]) == (1, ["block_1"])
    assert cli("check", "regressed", "--baseline", "main-*", "--min-effect", 0.3).status == 0
    assert "µs | block_1: " in cli("check", "regressed", "--baseline", "main-*", "-f", "markdown").out


def test_each_kind_of_cause_is_named(baseline, add, db):
    usual = {"gpu": "H100", "reduce": 400}
    baseline((1, 1.01, 0.99, 1.02, 0.98, 1), **usual)
    changes = {
        "aten::gelu": {"slow": lambda step, layer, op: 2 if op == "aten::gelu" else 1},
        "block_0": {"slow": lambda step, layer, op: 2 if (layer, op) == ("block_0", "aten::mm") else 1},
        "extra": {"layers": LAYERS | {"extra": 600}},
        "input": {"wait": 900},
        "all_reduce": {"reduce": 900},
        "peak memory": {"peak": 1500},
        "everything alike": {"pace": 1.25},
        "time between ops": {"gap": 1000},
    }
    for name, change in changes.items():
        add(name, **usual | change)
    assert {name: db.check(name, "main-*").column("name") for name in changes} == {
        name: [name] for name in changes
    }


def test_the_deepest_layer_that_explains_it_is_blamed(baseline, add, db):
    layers = {f"net/{block}/{part}": 500 for block in "abc" for part in ("attention", "ffn")}
    baseline(layers=layers)
    add("part", layers, slow=lambda _, layer, __: 2 if layer == "net/b/ffn" else 1)
    add("block", layers, slow=lambda _, layer, __: 1.6 if layer.startswith("net/c") else 1)
    assert [db.check(run, "main-*").column("name") for run in ("part", "block")] == [["net/b/ffn"], ["net/c"]]


def test_a_run_is_left_out_of_its_baseline(add, db):
    add("a")
    add("b", LAYERS | {"block_0": 2000})
    result = db.check("b", "*")
    assert result.column("name") == ["block_0"]


def test_more_runs_are_asked_for_only_where_they_could_settle_a_cause(add, db):
    def way_to_settle(baseline):
        return next(note for note in db.diff(baseline, "new", group=True).notes if "settle" in note)

    for number, gap in enumerate((100, 900, 300, 1500, 600)):
        add(f"main-{number}", gap=gap)
    add("new", gap=1000)
    assert "5 baseline runs" in way_to_settle("main-3") and "baseline runs" not in way_to_settle("main-*")


def test_budgets_and_rules(add, cli, db, tmp_path):
    add("run")
    (tmp_path / "no-gelu.sql").write_text("select op from op_metrics where run = $run and op = 'aten::gelu'")
    budgets = {"step_time": "3ms", "peak_memory": "1KiB", "layer:block_0": "0.9 ms", "op:aten::mm": "1s"}
    result = db.check("run", budgets=budgets, rules=[str(tmp_path / "no-gelu.sql"), "from problems"])
    assert result.column("name") == ["step_time", "layer:block_0", str(tmp_path / "no-gelu.sql")]
    assert cli("check", "run", "--budget", "step_time=4ms").status == 0
    for mistake in (["--budget", "step_time=4"], ["--rule", "from nothing"], []):
        assert cli("check", "run", *mistake).status == 2


def test_a_time_budget_keeps_its_amounts_when_memory_is_compared(load, db):
    for run in "ab":
        load(training(LAYERS), run=run)
    result = db.check("b", baseline="a", metric="memory", budgets={"step_time": "1ms"})
    assert [(row["name"], row["base_ps"]) for row in result] == [("step_time", 1000 * US)]


def test_what_cannot_be_judged_never_passes(add, load, cli):
    add("good")
    add("gpu", gpu="H100")
    load(training(LAYERS)[:-500], run="cut")
    load(allocation_log({"a": 1}), "outputs.txt", "untimed")
    for other in ("gpu", "cut", "untimed", "absent", "good"):
        assert cli("check", "good", "--baseline", other).status == 2, other
        assert cli("check", other, "--baseline", "good").status == 2, other


def test_memory_is_checked_where_there_are_no_times(load, db):
    for run, size in (("a", 1000), ("b", 1000), ("c", 1400)):
        load(allocation_log({"x/op": size, "y/op": 500, "z/op": 500}), "outputs.txt", run)
    assert (db.check("b", "a").passed, db.check("c", ["a", "b"]).column("name")) == (True, ["x"])


def test_no_cause_is_named_by_a_star_alone(add, db):
    add("base", dict.fromkeys("012", 1000))
    add("new", dict.fromkeys("012", 1000), ops=OPS | {"aten::sort": 0.2})
    assert [(row["name"], row["why"]) for row in db.check("new", "base")] == [
        ("aten::sort", "new aten::sort [200,10]×[10,10], in 3 layers")
    ]
