"""Steps where nothing marks them."""

import json
import random
from contextlib import nullcontext
from importlib import import_module

import pytest

from tests.builders.gpu_program import Program
from tests.builders.kineto import trace

GEMM = "ampere_bf16_s16816gemm_bf16_128x128_tn"
STEPS = "select steps, (select min(marked_by) from steps) from runs"


def block(program, tokens=64, waits=False):
    for op, kernel, shapes in (
        ("aten::native_layer_norm", "layer_norm_kernel", [[tokens, 32]]),
        ("aten::mm", GEMM, [[tokens, 32], [32, 96]]),
        ("aten::_flash_attention_forward", "flash_fwd_kernel", [[1, tokens, 4, 8]] * 3),
        ("aten::mm", GEMM, [[tokens, 32], [32, 32]]),
        ("aten::add", "elementwise_kernel", [[tokens, 32]] * 2),
    ):
        program.run(op, 40, kernel, shapes)
    if waits:
        program.item()


def forward(program, blocks=6, tokens=64, name=None, waits=False):
    with program.inside("aten::embedding", "cpu_op", Input_Dims=[[500, 32], [1, tokens]]):
        program.run("aten::index_select", 5, "indexSelectLargeIndex")
    for number in range(blocks):
        with program.inside(name.format(number)) if name else nullcontext():
            block(program, tokens, waits)
    program.run("aten::mm", 30, GEMM, [[tokens, 32], [32, 500]])


def load_weights(program):
    for _ in range(40):
        program.run("aten::copy_", 300, "Memcpy HtoD (Pageable -> Device)", category="gpu_memcpy")


def only_kernels(program):
    return trace([event for event in program.events if event["cat"] not in ("cpu_op", "user_annotation")])


@pytest.mark.parametrize("seed", range(6))
def test_the_passes_of_a_loop_are_steps_and_loading_is_none(load, rows, seed):
    chance, program = random.Random(seed), Program()
    passes, blocks = chance.randint(2, 9), chance.randint(1, 12)
    load_weights(program)
    program.item()
    for _ in range(passes):
        forward(program, blocks, waits=seed == 0)
        program.python(chance.randint(0, 20))
    load(only_kernels(program) if seed % 2 else trace(program.events))
    assert rows(STEPS) == [(passes, "repetition")]
    per_step = "select sum(occurrences) from op_steps where side = 'device' group by step"
    assert rows(per_step) == [(5 * blocks + 2,)] * passes
    assert "--step-pattern" in rows("select message from problems where code = 'steps_inferred'")[0][0]


@pytest.mark.parametrize("name", [None, "layer {}", "unit", "model.h.{}"])
@pytest.mark.parametrize("waits", [False, True])
def test_the_blocks_of_one_pass_are_no_steps(load, rows, name, waits):
    program = Program()
    forward(program, 24, name=name, waits=waits)
    load({"ops.json": trace(program.events)}, run="ops")
    load({"kernels.json": only_kernels(program)}, run="kernels")
    assert rows("select steps from runs") == [(None,), (None,)]


def test_equal_blocks_with_nothing_around_them_are_no_steps(load, rows):
    program = Program()
    for _ in range(12):
        block(program)
    load(trace(program.events))
    assert rows("select steps from runs") == [(None,)]


def test_an_annotation_around_each_pass_marks_it_and_warm_up_lies_outside(load, rows):
    program = Program()
    with program.inside("warmup"):
        forward(program)
        forward(program)
    for epoch in range(2):
        with program.inside(f"epoch {epoch}"):
            for request in range(3):
                with program.inside(f"request {3 * epoch + request}"):
                    forward(program, name="unit")
    load(trace(program.events))
    assert rows(STEPS) == [(6, "annotation")]
    assert rows("select distinct kind from steps") == [("forward",)]


def test_one_pass_after_loading_is_a_step(load, rows):
    program = Program()
    load_weights(program)
    program.item()
    forward(program)
    load(trace(program.events))
    assert rows(STEPS) == [(1, "pass")]
    assert rows("select count(*) from op_steps where kernel like 'Memcpy%'") == [(0,)]


@pytest.mark.parametrize("on_gpu", [True, False])
def test_generation_has_a_step_for_each_token(load, rows, on_gpu):
    program = Program()
    for token in range(7):
        forward(program, tokens=1 if token else 20)
        program.run("aten::argmax", 3, "reduce_kernel")
        program.item()
    load(trace([event for event in program.events if on_gpu or event["cat"] == "cpu_op"]))
    assert rows("select kind, count(*), max(tokens) from steps group by kind order by kind") == [
        ("decode", 6, 1),
        ("prefill", 1, 20),
    ]


@pytest.mark.parametrize(("pattern", "steps"), [("^unit$", 6), ("flash_fwd", 6), ("aten::embedding", 3)])
def test_a_step_pattern_overrules_what_is_found(cli, rows, tmp_path, pattern, steps):
    program = Program()
    for _ in range(3):
        forward(program, 2, name="unit")
    (tmp_path / "t.json").write_text(trace(program.events))
    assert cli("ingest", tmp_path / "t.json").status == 0
    assert cli("ingest", tmp_path / "t.json", "--step-pattern", pattern).status == 0
    assert rows(STEPS) == [(steps, "pattern")]


def test_a_step_pattern_that_fits_nothing_is_reported(cli, tmp_path):
    program = Program()
    forward(program)
    (tmp_path / "t.json").write_text(trace(program.events))
    assert "no event whose name matches" in cli("ingest", tmp_path / "t.json", "--step-pattern", "stpe").err
    assert "no regular expression" in cli("ingest", tmp_path / "t.json", "--step-pattern", "(").err


def test_updates_with_no_pass_between_them_end_one_step(load, rows):
    program = Program()
    for _ in range(4):
        program.run("autograd::engine::evaluate_function: MmBackward0", 100, GEMM)
        for optimizer in ("Muon", "AdamW", "AdamW"):
            with program.inside(f"Optimizer.step#{optimizer}.step"):
                program.run("aten::add_", 20)
    load(json.dumps({"schemaVersion": 1, "traceEvents": program.events}))
    assert rows(STEPS) == [(4, "optimizer")]


@pytest.mark.parametrize(
    ("path", "steps"),
    [
        ("gpu/nsys-lm/2.7b", 4),
        ("gpu/nsys-lm/2.7b-compile-graphs", 10),
        ("gpu/qlora/compiled", 5),
        ("nsys-sqlite/cs336-a", 5),
        ("nsys-sqlite/mfu-before", None),
        ("gpu/particle/bs16-batch2", None),
        ("gpu/sam-history/01-7055eae", None),
        *(
            pytest.param(f"gpu/sam/{run}", None, marks=pytest.mark.slow)
            for run in ("oct-bf16-compiled", "oct-compile-decoder-pg509")
        ),
    ],
)
def test_real_captures(shared, db, path, steps):
    db.ingest(shared / "corpus" / path, events=False)
    assert db.runs().column("steps") == [steps]


def test_kernels_that_differ_only_in_their_numbers_are_no_repeats_of_each_other(load, rows):
    program = Program()
    for _ in range(4):
        for number in range(30):
            program.run("op", 40, f"fusion_{number}")
        program.item()
    load(only_kernels(program))
    assert rows(STEPS) == [(4, "repetition")]


@pytest.mark.parametrize(("most_passes", "steps"), [(60, 60), (59, None)])
def test_what_repeats_more_often_than_a_model_could_is_no_step(load, rows, monkeypatch, most_passes, steps):
    monkeypatch.setattr(
        import_module("profdb.ingest.rollup.timeline.steps.repeated_calls"), "_MOST_PASSES", most_passes
    )
    program = Program()
    for _ in range(60):
        program.run("op", 40, "elementwise_kernel")
        program.item()
    load(only_kernels(program))
    assert rows("select steps from runs") == [(steps,)]
