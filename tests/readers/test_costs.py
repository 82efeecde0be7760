"""Flops and bytes that follow from recorded shapes, in every framework."""

import pytest

from tests.builders import US
from tests.builders.kineto import annotation, span, step, trace
from tests.builders.xspace import Space

HALF, FLOAT = "c10::BFloat16", "float"
COSTS = "select sum(flops), sum(normalized_flops), sum(bytes_accessed) from op_shapes"


@pytest.mark.parametrize(
    ("op", "dims", "types", "expected"),
    [
        ("mm", [[4, 8], [8, 2]], [FLOAT] * 2, (128, 128, 4 * (32 + 16 + 8))),
        ("addmm_", [[4, 2], [4, 8], [8, 2]], [HALF] * 3, (128, 128, 2 * (8 + 32 + 16 + 8))),
        ("_scaled_mm", [[4, 8], [8, 2]], ["c10::Float8_e4m3fn"] * 2, (128, 64, 32 + 16 + 2 * 8)),
        ("_grouped_mm", [[6, 8], [3, 8, 2]], [HALF] * 2, (192, 192, 2 * (48 + 48 + 12))),
        ("mul", [[4, 8], [1, 8]], [FLOAT] * 2, (None, None, 4 * (32 + 8 + 32))),
        ("mul", [[4, 8], [1, 8], [4, 8]], [FLOAT] * 3, (None, None, 4 * (32 + 8 + 32))),
        ("lt", [[4, 8], [4, 8]], [FLOAT] * 2, (None, None, 4 * 64 + 32)),
        ("view", [[4, 8]], [FLOAT], (None, None, None)),
    ],
)
def test_a_pytorch_op(load, rows, op, dims, types, expected):
    load(trace([span(f"aten::{op}", 10, 5, Input_Dims=dims, Input_type=types)]))
    assert rows(COSTS) == [expected]


@pytest.mark.parametrize(
    ("op", "shape", "expected"),
    [
        ("MatMul", "(float[4,8];float[8,2])", (128, 128, 224)),
        ("MatMul", "(float[8,4];float[8,2])", (128, 128, 224)),
        ("BatchMatMulV2", "(half[3,4,8];half[3,2,8])", (384, 384, 336)),
        ("MatMul", "(float[4,8];float[8,4])", (None, None, None)),
        ("Mul", "(half[];half[4,8])", (None, None, 130)),
    ],
)
@pytest.mark.parametrize("on_gpu", [False, True])
def test_a_tensorflow_op(load, rows, op, shape, expected, on_gpu):
    space = Space()
    if on_gpu:
        gpu = space.plane("/device:GPU:0")
        for at, kernel in enumerate(("main", "finish")):
            gpu.event(
                "Stream #1", kernel, at * 10 * US, 5 * US, tf_op=f"dense/{op}:{op}", tensor_shapes=shape
            )
    else:
        space.plane("/host:CPU").event("compute", f"dense/{op}:{op}", 0, 5 * US, shape=shape)
    load(space.bytes(), "h.xplane.pb")
    assert rows(COSTS) == [expected]
    assert rows("select sum(calls) from op_shapes where shapes is not null") == [(1,)]


def test_work_in_an_optimizers_closure_is_forward_work(load, rows):
    recorded = {"Sequence_number": 0, "Fwd_thread_id": 0}
    backward = span(
        "autograd::engine::evaluate_function: MmBackward0", 40, 20, Sequence_number=0, Fwd_thread_id=1
    )
    events = [
        step(0, 1, 100),
        annotation("Optimizer.step#LBFGS.step", 5, 90),
        span("aten::mm", 10, 10, **recorded),
    ]
    load(trace([*events, backward | {"tid": 99}, span("aten::add_", 70, 5)]))
    assert rows("select op, phase from op_metrics where op like 'aten%' order by op") == [
        ("aten::add_", "optimizer"),
        ("aten::mm", "forward"),
    ]
