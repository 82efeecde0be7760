import json

import pytest

import profdb
from tests.builders import US, allocation_log
from tests.builders.kineto import training
from tests.builders.xspace import tpu_steps
from tests.compare.conftest import LAYERS
from tests.readers.test_tensorflow1 import OP_VIEW


def verdicts(result):
    return {row["name"]: row["verdict"] for row in result if row["verdict"] != "same"}


def test_captures_of_different_lengths_and_sizes_compare(load, db):
    load(training(LAYERS, steps=3, gpu="H100"), run="small")
    ranks = {
        f"rank{rank}.json": training(LAYERS | {"block_1": 1500}, steps=7 + rank, gpu="H100")
        for rank in (0, 1)
    }
    load(ranks, run="large")
    result = db.diff("small", "large", by="layer")
    assert result.rows[0][:6] == ("block_1", "slower", 1000 * US, 1500 * US, 500 * US, 500 * US)
    assert verdicts(result) == {"block_1": "slower"} and "device side, per step" in " ".join(result.notes)


def test_a_regression_shows_on_a_faster_machine(add, db):
    add("base", pace=1.5)
    add("new", LAYERS | {"block_2": 1300})
    result = db.diff("base", "new", by="layer")
    first = next(iter(result))
    assert (first["name"], first["verdict"], first["delta_ps"] < 0) == ("block_2", "slower", True)
    assert (first["net_change"], result.drift) == pytest.approx((0.3, 1 / 1.5), abs=0.02)


def test_added_removed_and_faster_layers(add, db):
    add("base", LAYERS | {"old": 300, "head": 900})
    add("new", LAYERS | {"fresh": 200, "head": 450})
    assert list(verdicts(db.diff("base", "new", by="layer")).items()) == [
        *(("fresh", "added"), ("head", "faster"), ("old", "removed"))
    ]


def test_one_stalled_step_is_no_slowdown(add, db):
    add("base", steps=10)
    add("new", steps=10, slow=lambda step, layer, op: 30 if (step, layer) == (4, "embed") else 1)
    assert verdicts(db.diff("base", "new", by="layer")) == {}


@pytest.mark.parametrize(
    ("by", "name"),
    [("op", "aten::gelu"), ("op_type", "aten::gelu"), ("kernel", "gelu_kernel"), ("category", "elementwise")],
)
def test_groupings(add, db, by, name):
    add("base", gpu="H100")
    add("new", gpu="H100", slow=lambda step, layer, op: 2 if op == "aten::gelu" else 1)
    assert verdicts(db.diff("base", "new", by=by)) == {name: "slower"}


def test_ops_match_when_xla_renumbers(load, db):
    def run(numbers, program_id, slow):
        scopes = ["a/dot", "b/dot", "b/add", "c/dot", "d/dot"]
        times = [slow if scope == "c/dot" else 100 for scope in scopes]
        ops = {
            f"fusion.{n}": (f"jit(f)/{scope}", time * US)
            for n, scope, time in zip(numbers, scopes, times, strict=True)
        }
        return tpu_steps(ops, program_id=program_id)

    load(run([1, 2, 3, 4, 5], 7, 100), "h.xplane.pb", "base")
    load(run([4, 5, 6, 1, 9], 8, 180), "h.xplane.pb", "new")
    result = db.diff("base", "new")
    assert verdicts(result) == {"fusion.1": "slower"}
    assert (result.rows[0][4], next(iter(result))["layer"], len(result)) == (80 * US, "c", 5)


def test_summaries_compare_as_totals(load, db):
    load(OP_VIEW, "a.txt", "base")
    load(OP_VIEW.replace("3.00ms", "5.00ms").replace("2.00ms", "4.00ms"), "a.txt", "new")
    result = db.diff("base", "new")
    assert verdicts(result) == {"MatMul": "slower"} and "totals" in " ".join(result.notes)


def test_memory_and_flops(load, db):
    load(allocation_log({"a/x/op": 100, "a/y/op": 50, "b/op": 70}), "outputs.txt", "base")
    load(allocation_log({"a/x/op": 300, "a/y/op": 50, "b/op": 70}), "outputs.txt", "new")
    first = next(iter(db.diff("base", "new", by="layer", depth=1)))
    assert (first["name"], first["verdict"], first["delta_bytes"]) == ("a", "bigger", 200)
    with pytest.raises(profdb.ProfdbError, match="no flops"):
        db.diff("base", "new", metric="flops")
    load(training({"a": 100}), run="few")
    load(training({"a": 300}), run="many")
    assert db.diff("few", "many", metric="flops").rows[0][:4] == ("aten::mm", "bigger", 10_000, 30_000)


def test_the_terminal_shows_the_context_and_json_only_rows(add, cli):
    add("base", gpu="A100", tags={"lr": 1})
    add("new", gpu="H100", pace=0.5, peak=2000, tags={"lr": 2})
    out = cli("diff", "base", "new").out
    assert all(fact in out for fact in ("a step", "1.00 kB → 2.00 kB", "A100 → 1 × H100", "lr: 1 → 2"))
    assert {row["verdict"] for row in json.loads(cli("diff", "base", "new", "-f", "json").out)} == {"faster"}
