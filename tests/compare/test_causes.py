"""The changes that GPU engineers make are named as they would name them, and judged by their sum."""

import json
import random

import pytest

import profdb
from tests.conftest import slow

BARE = {"has_shapes": False, "has_layers": False}
# The change, its verdict, and the kind and the words of its first cause.
CHANGES = {
    "bfloat16": ({"dtype": "bfloat16"}, "faster", "precision", "products float32 → bfloat16"),
    "compiled": ({"compiled": True}, "faster", "compile", "compiled kernels 0 → 4"),
    "unfused": ({"attention": None}, "slower", "attention", "fused (flash_fwd_kernel) → unfused (aten::bmm"),
    "dropout": ({"dropout": True}, "slower", "attention", "with dropout"),
    "other attention": (
        {"attention": "fmha_cutlassF"},
        "slower",
        "attention",
        "flash_fwd_kernel → fmha_cutlassF",
    ),
    "other products": (
        {"tile": ("64x64", 1.2)},
        "slower",
        "kernel",
        "ampere_sgemm_128x64_nn → ampere_sgemm_64x64_nn",
    ),
    "deeper": ({"blocks": 6}, "slower", "layers", ""),
    "sorting": ({"extra_us": 300}, "slower", "work", "new aten::sort"),
    "slower op": ({"slower": (("aten::gelu", 2),)}, "slower", "speed", "the same work, slower"),
    "starved": ({"input_us": 2000}, "slower", "input", "more waiting for input"),
}


def named(diff):
    return [row for row in diff if row["kind"] not in ("drift", "rest")]


@pytest.mark.parametrize("shared", [BARE, *slow({})], ids=["without shapes and layers", "with both"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_one_cause_and_its_reverse_has_the_opposite_verdict(gpu, change, shared):
    settings, verdict, kind, words = CHANGES[change]
    diff = gpu.diff(settings, **shared)
    first, *others = named(diff)
    assert (diff.verdict, first["kind"]) == (verdict, kind) and words in first["why"]
    assert sum(abs(row["net_ps"]) for row in others) < 0.15 * abs(first["net_ps"])
    base, new = gpu(**shared), gpu(**shared | settings)
    assert [gpu.db.check(new, base).passed, gpu.db.check(base, new).passed] == [
        verdict == "faster",
        verdict == "slower",
    ]


@pytest.mark.parametrize(
    ("change", "verdict", "words"),
    [
        ({"batch": 32}, "same", "batch size 16 → 32; a sample takes -"),
        ({"batch": 2}, "slower", "batch size 16 → 2; a sample takes +"),
        (
            {"batch": 8, "accumulation": 2},
            "same",
            "batch size 16 → 8, accumulation 1 → 2, for as many samples",
        ),
        ({"accumulation": 4}, "faster", "accumulation 1 → 4; a sample takes -"),
        ({"length": 160}, "slower", "sequence length 128 → 160"),
    ],
)
def test_a_batch_is_judged_for_each_sample_and_a_length_for_each_step(gpu, change, verdict, words):
    diff = gpu.diff(change)
    (row,) = named(diff)
    assert (diff.verdict, row["kind"]) == (verdict, "size") and words in row["why"]


def test_without_shapes_a_tag_tells_that_the_batch_changed(gpu):
    small, large = gpu(**BARE, batch=4), gpu(**BARE, batch=8)
    assert "2 times as much data" in named(gpu.db.diff(small, large, by="cause"))[0]["why"]
    assert not gpu.db.check(large, small).passed
    for run, size in ((small, "4"), (large, "8")):
        gpu.db.tag(run, {"batch_size": size})
    assert gpu.db.check(large, small).verdict == "faster"


def test_adapters_and_blocks_are_counted(gpu):
    assert "adapters of rank 64 in 4 places" in named(gpu.diff({"adapters": 64}, has_layers=False))[0]["why"]
    assert "4 new layers" in named(gpu.diff({"adapters": 65}))[0]["why"]
    assert "2 new layers" in named(gpu.diff({"blocks": 6}))[0]["why"]


def test_graphs_are_credited_with_the_waiting_that_they_save(gpu):
    assert [(row["kind"], row["net_ps"] < 0) for row in named(gpu.diff({"graphs": True}, python_us=400))] == [
        ("graphs", True)
    ]
    level = gpu.diff({"graphs": True})
    assert (level.verdict, [row["kind"] for row in named(level)]) == ("same", ["graphs"])


def test_more_kernels_inside_a_graph_fail(gpu):
    assert gpu.diff({"adapters": 64}, graphs=True).verdict == "slower"


@pytest.mark.parametrize(
    "change", [{"has_layers": False}, {"has_shapes": False}, {"steps": 9}, {"pace": 1.06}, {"python_us": 3}]
)
def test_another_capture_of_the_same_code_has_no_cause(gpu, change):
    diff = gpu.diff(change)
    assert (diff.verdict, named(diff)) == ("same", [])


def test_other_hardware_has_a_cause_and_no_verdict(gpu):
    change = {"device": "NVIDIA H100", "pace": 0.5, "tile": ("nvjet", 0.8)}
    diff = gpu.diff(change)
    assert (diff.verdict, named(diff)[0]["kind"]) == ("unknown", "hardware") and "matmul ×0.40" in named(
        diff
    )[0]["why"]
    with pytest.raises(profdb.ProfdbError, match="hardware differs"):
        gpu.db.check(gpu(**change), gpu())


def test_only_other_products_make_another_model(gpu):
    with pytest.raises(profdb.ProfdbError, match="another model"):
        gpu.db.check(gpu(width=768, blocks=8, has_layers=False), gpu(has_layers=False))
    assert gpu.db.check(gpu(width=768, has_layers=False), gpu(has_layers=False)).verdict == "slower"


def test_a_pass_says_what_was_gained_and_what_got_slower_within_it(gpu, cli):
    done = cli("--store", gpu.db.path, "check", gpu(dtype="bfloat16", extra_us=300), "-b", gpu())
    verdict, _, gained, lost, *_ = done.out.splitlines()
    assert done.status == 0 and "faster than" in verdict
    assert "bfloat16" in gained and lost.split()[:2] == ["+300.00", "µs"]


def test_every_view_of_a_comparison_has_the_same_figures(gpu, cli):
    chance, single = random.Random(0), [settings for settings, *_ in CHANGES.values()]
    steps = "select step_time_ps from runs"
    for _ in range(2):
        base, new = (
            gpu(),
            gpu(**{key: value for each in chance.sample(single, 3) for key, value in each.items()}),
        )
        diff, check = gpu.db.diff(base, new, by="cause"), gpu.db.check(new, base)
        before, after = (gpu.db.query(steps, runs=run).rows[0][0] for run in (base, new))
        assert sum(diff.column("net_ps")) == after - before and check.causes.rows == diff.rows
        for by, depth in (("layer", 1), ("layer", None), ("op", None), ("kernel", None)):
            rows = gpu.db.diff(base, new, by=by, depth=depth)
            assert (rows.drift, rows.verdict, rows.notes[0]) == (diff.drift, diff.verdict, diff.notes[0])
            assert sum(rows.column("net_ps")) == pytest.approx(
                sum(row["net_ps"] for row in named(diff)), abs=100
            )
    printed = json.loads(cli("--store", gpu.db.path, "diff", base, new, "--by", "cause", "-f", "json").out)
    assert printed == list(diff)
