"""The steps of inference servers, and the ops inside their graphs."""

import pytest

from tests.builders import US, gpu_program
from tests.builders.gpu_program import Program
from tests.builders.server import (
    HEADS,
    LAYERS,
    PRODUCT,
    WIDTH,
    capture,
    capture_trace,
    decode,
    model_kernels,
    prefill,
    replay,
    serve,
)

PRODUCTS = """select layer, shapes, calls, time_ps // 1000000, flops from op_shapes
    where side = 'device' and op_type = 'aten::mm' order by all"""


@pytest.mark.parametrize(
    ("marker", "batch"),
    [
        ("execute_new_1_cached_63", ("mixed", 64, None)),
        ("execute_new_0_cached_63", ("decode", 63, 63)),
        ("execute_context_2(6144)_generation_3(3)", ("mixed", 5, 6147)),
        ("execute_32_context_0(sq0sk0sqsq0sqsk0)_generation_32(sq32sk550sqsq32sqsk550)", ("decode", 32, 32)),
        ("step[EXTEND bs=2 toks=4096]", ("prefill", 2, 4096)),
        ("step[decode bs=16]", ("decode", 16, 16)),
        ("step[TARGET_VERIFY bs=4]", ("decode", 4, None)),
        ("step[DRAFT_EXTEND bs=4 toks=12]", ("draft", 4, 12)),
        ("[Executor] _forward_step 65: 1 ctx reqs, 0 gen reqs", ("prefill", 1, None)),
        ("[Executor] _forward_step: 1 ctx reqs, 100 ctx tokens, 7 gen reqs", ("mixed", 8, 107)),
        ("decode[bs=117/128 tok=117 d=117]", ("decode", 117, 117)),
    ],
)
def test_a_marker_states_its_step_and_is_no_layer(load, rows, marker, batch):
    load(serve([(marker, [(PRODUCT, 400)])] * 2, between=5000))
    assert rows("select kind, requests, tokens, duration_ps from steps") == [(*batch, 400 * US)] * 2
    assert rows("select step_time_ps, duration_ps from runs, step_means") == [(400 * US, 400 * US)]
    assert rows("select distinct layer from op_metrics") == [(None,)]


def test_a_step_without_requests_is_none(load, rows):
    load(serve([(decode(0), [(PRODUCT, 5)]), (decode(4), [(PRODUCT, 400)])]))
    assert rows("select steps from runs") == [(1,)]


def test_the_report_and_the_figures_keep_kinds_and_sizes_apart(load, db, cli):
    steps = [
        (prefill(1000), [(PRODUCT, 2000)]),
        *((decode(8), [(PRODUCT, each)]) for each in (400, 400, 700)),
    ]
    load(serve([*steps, (decode(2), [(PRODUCT, 100)])]))
    report = db.report("serving")
    columns = (
        "kind",
        "requests",
        "steps",
        "median_ps",
        "tail_ps",
        "tokens_per_s",
        "busy_fraction",
        "categories",
    )
    assert list(zip(*map(report.column, columns), strict=True)) == [
        ("decode", 2, 1, 100 * US, 100 * US, 20_000, 1, "matmul 100%"),
        ("decode", 8, 3, 400 * US, 670 * US, 16_000, 1, "matmul 100%"),
        ("prefill", 1, 1, 2000 * US, 2000 * US, 500_000, 1, "matmul 100%"),
    ]
    assert db.trend(metric="decode_time").column("decode_time_ps") == [400 * US]
    assert db.trend(metric="prefill_tokens_per_s").column("prefill_tokens_per_s") == [500_000]
    budgets = {"decode_time=0.5ms": 0, "decode_time=0.3ms": 1, "prefill_tokens_per_s=600000": 1}
    assert {each: cli("check", "run", "--budget", each).status for each in budgets} == budgets


@pytest.mark.parametrize("order", [None, [1, 0, 3, 2, 5, 4, 7, 6]], ids=["in order", "by node ids"])
def test_a_replay_gets_the_ops_of_the_smallest_capture_that_holds_it(load, rows, order):
    files = {f"capture_traces/bs_{size}_rank0.json": capture_trace(size) for size in (4, 8, 16)}
    load(files | {"rank0.json": serve([(decode(6), model_kernels(8))] * 3, order=order)})
    assert rows(PRODUCTS) == [
        (f"Block_{layer}", f"[8,256] [256,{width}]", 3, 3 * time_us, 3 * 2 * 8 * 256 * width)
        for layer in range(LAYERS)
        for width, time_us in ((1024, 308), (768, 208))
    ]
    assert rows(
        "select steps, (select count(*) from op_metrics where side = 'host' and flops > 0) from runs"
    ) == [(3, 0)]
    assert rows("select code from problems where code = 'graph_replays'") == []


def test_a_capture_in_the_same_trace_is_start_up(load, rows):
    program = Program()
    with program.inside("ProfilerStep#1"):
        capture(program, 8)
    load(serve([(f"ProfilerStep#{n}", model_kernels(8)) for n in (2, 3)], program=program))
    assert rows("select distinct step from steps order by 1") == [(2,), (3,)]
    assert [row[2] for row in rows(PRODUCTS)] == [2] * 4
    assert rows("select distinct phase, flops from op_metrics where side = 'host' and op = 'aten::mm'") == [
        ("compile", None)
    ]


def test_without_a_fitting_capture_kernels_keep_their_names(load, rows):
    other_model = [(PRODUCT, 100)] * 8
    load({"capture_traces/bs_8.json": capture_trace(8), "t.json": serve([(decode(8), other_model)])})
    assert rows("select op, category from op_metrics where side = 'device'") == [(PRODUCT, "matmul")]
    assert rows("select kernel, number_type, grid, block, is_replayed, calls from kernel_calls") == [
        (PRODUCT, "bfloat16", "[8,1,1]", "[128,1,1]", True, 8)
    ]
    assert "capture_traces" in rows("select message from problems where code = 'graph_replays'")[0][0]


def test_attention_gets_its_flops_from_the_marker(load, rows):
    marker = "execute_8_context_1(sq6sk10sqsq36sqsk60)_generation_2(sq2sk100sqsq2sqsk100)"
    load({"capture_traces/bs_8.json": capture_trace(8), "t.json": serve([(marker, model_kernels(8))])})
    pairs = 60 - 36 / 2 + 100
    assert rows("select sum(flops) from op_metrics where category = 'attention'") == [
        (LAYERS * 2 * HEADS * 2 * WIDTH * pairs,)
    ]


def test_a_layer_with_a_sliding_window_gets_no_flops(load, rows):
    marker, kernels = (
        "execute_8_context_0(sq0sk0sqsq0sqsk0)_generation_8(sq8sk900sqsq8sqsk900)",
        model_kernels(8),
    )
    kernels[2] = (kernels[2][0], 20)
    load({"capture_traces/bs_8.json": capture_trace(8), "t.json": serve([(marker, kernels)])})
    flops = "select flops from op_metrics where category = 'attention' order by layer"
    assert rows(flops) == [(None,), *[(2 * HEADS * 2 * WIDTH * 900,)] * (LAYERS - 1)]


def test_a_compiled_region_is_no_op(load, rows):
    program = Program()
    with program.inside("Torch-Compiled Region: 0/0", "cpu_op"):
        program.run("aten::mm", 50, PRODUCT)
        program.call("cuLaunchKernel", 5, correlation=999)
        program.events.append(gpu_program.kernel("triton_poi_fused_add_0", program.gpu_free, 10, 999))
        replay(program, [("flash_fwd_kernel", 20)])
    load(serve([], program=program))
    assert rows("select op from op_metrics where side = 'device' order by 1") == [
        ("aten::mm",),
        ("flash_fwd_kernel",),
        ("triton_poi_fused_add_0",),
    ]
    assert rows("select count(*) from op_metrics where op like 'Torch-Compiled%'") == [(0,)]


def findings(db):
    return {row["kind"]: row for row in db.advise("run")}


def test_gaps_inside_a_graph_get_no_advice_to_use_one(load, db):
    load(serve([(decode(8), [(PRODUCT, 4)] * 100)] * 4, gap=2))
    launch = findings(db)["launch"]
    assert launch["name"] == "gaps in graph replays" and "reduce-overhead" not in launch["advice"]


def test_an_eager_decode_is_bound_by_launches(load, db):
    program = Program()
    for _ in range(4):
        with program.inside(decode(8)):
            for _ in range(50):
                program.run("aten::mm", 2, PRODUCT)
    load(serve([], program=program))
    assert "CUDA graph" in findings(db)["launch"]["advice"]


def test_a_decode_that_waits_for_sampling(load, db):
    program = Program()
    for _ in range(4):
        with program.inside(decode(8)):
            replay(program, [(PRODUCT, 1000)])
        program.run("aten::multinomial", 600, "flashinfer::sampling::TopKTopPSamplingFromProbKernel")
        program.item()
    load(serve([], program=program))
    sampling = findings(db)["sampling"]
    assert sampling["name"] == "aten::multinomial" and sampling["saving_ps"] == pytest.approx(
        600 * US, rel=0.1
    )


def test_small_kernels_in_a_row_are_worth_fusing(load, db):
    def body(program):
        program.run("aten::mm", 1000, PRODUCT)
        for op in ("aten::mul", "aten::add", "aten::sub", "aten::div"):
            program.run(op, 200, "elementwise_kernel", [[1000, 1000]] * 2)

    load(gpu_program.training(body))
    fusion = findings(db)["fusion"]
    assert fusion["saving_ps"] == 600 * US and "18.00 MB less traffic" in fusion["evidence"]


def test_a_healthy_run_learns_its_largest_costs(load, db):
    def body(program):
        program.run("aten::mm", 1000, PRODUCT, [[4096, 4096], [4096, 4096]])
        program.run("aten::add", 100, "elementwise_kernel", [[4096, 4096]] * 2)

    load(gpu_program.training(body))
    advice = db.advise("run")
    assert not len(advice)
    assert "aten::mm 1.00 ms (90.9%, at 44.1% of the peak 16-bit flops" in advice.notes[1]
    assert "aten::add 100.00 µs (9.1%, at 49.4% of the peak bandwidth)" in advice.notes[1]
