"""The flops of fused ops, a launch that sticks out of its op, and collectives on the copy engines."""

import pytest

from tests.builders import US
from tests.builders.kineto import annotation, kernel, launch, launched, span, step, trace

HALF = "c10::BFloat16"
DEVICE_FLOPS = "select sum(flops) from op_metrics where side = 'device'"


def shaped(*dims):
    return {"Input_Dims": list(dims), "Input_type": [HALF if each else "" for each in dims]}


# Each op, its tensors, where its flag stands, and its products.
ATTENTIONS = [
    ("_scaled_dot_product_flash_attention", 3, 4, 2),
    ("_scaled_dot_product_flash_attention_for_cpu", 3, 4, 2),
    ("_scaled_dot_product_efficient_attention", 3, 6, 2),
    ("_scaled_dot_product_cudnn_attention", 3, 6, 2),
    ("_flash_attention_forward", 3, 8, 2),
    ("_efficient_attention_forward", 3, 9, 2),
    ("_scaled_dot_product_flash_attention_backward", 4, 11, 5),
    ("_scaled_dot_product_flash_attention_for_cpu_backward", 4, 7, 5),
    ("_scaled_dot_product_efficient_attention_backward", 4, 11, 5),
    ("_scaled_dot_product_cudnn_attention_backward", 4, 14, 5),
    ("_flash_attention_backward", 4, 11, 5),
    ("_efficient_attention_backward", 4, 14, 5),
]


def test_a_causal_kernel_skips_half(load, rows):
    events, expected = [], []
    for op, tensors, flag_at, products in ATTENTIONS:
        flags = ("1", "0") if op.startswith("_efficient") else ("True", "False")
        for flag, share in zip(flags, (0.5, 1), strict=True):
            at, arguments = len(events) + 1, shaped(*[[1, 64, 64, 8]] * tensors)
            arguments["Concrete_Inputs"] = [""] * flag_at + [flag]
            events += launched(f"aten::{op}", f"fmha_{flag}", 100 * at, 50, at, **arguments)
            expected.append((f"aten::{op}", f"fmha_{flag}", share * products * 2 * 64**3 * 8))
    load(trace(events))
    assert rows("select op, kernel, flops from op_metrics where side = 'device' order by all") == sorted(
        expected
    )


def test_new_queries_see_all_of_a_cache(load, rows):
    stated = shaped([1, 10, 1, 8], [1, 110, 1, 8], [1, 110, 1, 8]) | {"Concrete_Inputs": [""] * 8 + ["True"]}
    load(trace(launched("aten::_flash_attention_forward", "flash_fwd", 1, 50, 1, **stated)))
    assert rows(DEVICE_FLOPS) == [(4 * 8 * (10 * 100 + 10 * 10 / 2),)]


@pytest.mark.parametrize(
    ("op", "dims", "products", "weights"),
    [
        ("_Linear", [[48, 16], [4, 2, 16], [48]], 1, 48 * 16),
        ("_Linear", [[48, 16], [], [8, 16], [48]], 1, 48 * 16),
        ("_LayerNormLinear", [[4, 2, 16], [16], [], [48, 16]], 1, 48 * 16),
        ("_LayerNormMLP", [[8, 16], [16], [16], [64, 16], [64], [16, 32]], 2, 64 * 16 + 16 * 32),
    ],
)
def test_transformer_engines_layers_are_products(load, rows, op, dims, products, weights):
    product, rate = ("sm90_xmma_gemm_bf16bf16", 1) if op == "_Linear" else ("sm90_xmma_gemm_e4m3e4m3", 2)
    events = [span(op, 10, 50, **shaped(*dims), Sequence_number=1, Fwd_thread_id=0)]
    events += [
        span(name, 100 + at, 50 - 2 * at, Sequence_number=1, Fwd_thread_id=1)
        for at, name in enumerate((f"autograd::engine::evaluate_function: {op}Backward", f"{op}Backward"))
    ]
    for start, names in (
        (11, ["rmsnorm_fwd_kernel", *[product] * products]),
        (105, [product] * 2 * products),
    ):
        for at, name in enumerate(names, start):
            events += [launch(at, at), kernel(name, 10 * at, 9, at)]
    load(trace(events))
    flops = 2 * 8 * weights
    by_phase = "select sum(flops), sum(normalized_flops) from op_metrics where side = 'device' and category = 'matmul'"
    assert rows(f"{by_phase} group by phase order by 1") == [
        (flops, flops / rate),
        (2 * flops, 2 * flops / rate),
    ]


def test_a_generated_kernel_is_no_convolution(load, rows):
    events = launched("triton_poi_fused__to_copy_convolution_0", "triton_", 1, 5, 1)
    load(trace([*events, span("cpp_fused_convolution_relu_1", 20, 5)]))
    assert rows("from op_metrics where category = 'convolution'") == []


@pytest.mark.parametrize(("start", "duration"), [(26, 6), (9, 6), (30.5, 2), (12, 3)])
def test_a_launch_that_sticks_out_of_its_op_still_has_its_id(load, rows, start, duration):
    events = [
        span("aten::linear", 5, 40, External_id=1),
        span("aten::mm", 10, 20, **shaped([4, 4], [4, 8]), External_id=2),
        span("hipLaunchKernel", start, duration, "cuda_runtime", correlation=100, External_id=2),
        kernel("Cijk_Alik", 50, 90, 100, External_id=2),
    ]
    load(trace(events))
    assert rows("select op, flops from op_metrics where side = 'device'") == [("aten::mm", 256)]


BARRIER = "c10d::symmetric_memory::barrier_kernel(unsigned int**, int)"


def copying_call(op, work):
    events, now = [step(1, 0, 5000), span(op, 10, 80, **shaped([1000]))], 100
    for at, (name, duration) in enumerate(work, 1):
        if name.startswith("Memcpy"):
            events.append(span("aten::copy_", 10 * at + 1, 5))
        category = "gpu_memcpy" if name.startswith("Memcpy") else "kernel"
        events += [launch(10 * at + 2, at), kernel(name, now, duration, at) | {"cat": category}]
        now += duration
    return trace(events, distributedInfo={"rank": 0, "world_size": 2, "pg_count": 1})


COPIES = [
    (BARRIER, 5),
    ("Memcpy DtoD (Device -> Device)", 200),
    ("Memcpy PtoP (Device -> Device)", 800),
    (BARRIER, 5),
]


@pytest.mark.parametrize(
    ("op", "work", "collectives", "copy_us"),
    [
        ("symm_mem::_low_contention_all_gather", COPIES, [("all_gather", 4000, 1010)], 0),
        ("nccl:all_gather", COPIES[1:3], [("all_gather", 4000, 1000)], 0),
        ("symm_mem::fused_all_gather_matmul", [*COPIES, ("gemm", 500)], [("other", None, 1010)], 0),
        ("c10d::allgather_", [("ncclKernel_AllGather", 70), COPIES[1]], [("all_gather", 4000, 70)], 200),
        (
            "symm_mem::one_shot_all_reduce",
            [COPIES[0], ("one_shot", 70)],
            [("barrier", None, 5), ("all_reduce", 2000, 70)],
            0,
        ),
        ("c10d::reduce_scatter_", COPIES[1:2], [], 200),
        ("aten::to", COPIES[2:3], [], 800),
    ],
)
def test_a_collective_on_the_copy_engines_is_communication(load, rows, op, work, collectives, copy_us):
    load(copying_call(op, work))
    assert (
        rows("select collective, size_bytes, duration_ps // 1000000 from collectives order by start_ps")
        == collectives
    )
    assert rows("select exposed_communication_ps, copy_ps from step_means") == [
        (sum(time_us for _, _, time_us in collectives) * US, copy_us * US)
    ]


@pytest.mark.parametrize(
    ("text", "layer"),
    [
        ("{'Module': 'model.layers.0.mlp', 'Inputs': [[%d, 4096]]}", "model/layers.0/mlp"),
        (
            '{"Module": "Model.head", "TrainableParams": {"weight": [8, 8]}, "Inputs": [[%d, 8]]}',
            "Model/head",
        ),
        ("attention [%d, 4096]", "attention"),
        ("block[3] shape=torch.Size([%d, 8, 8])", "block[3]"),
        ("mlp_2(bs=%d, seq_len=128)", "mlp_2"),
    ],
)
def test_a_modules_text_with_the_batchs_shape_is_one_layer(load, rows, text, layer):
    events = [step(1, 0, 1000)]
    for at, batch in enumerate((32, 31, 32, 7), 1):
        events += [annotation(text % batch, 100 * at - 1, 9), *launched("aten::mm", "gemm", 100 * at, 50, at)]
    load(trace(events))
    assert rows("select distinct layer from op_metrics where side = 'device'") == [(layer,)]


def test_attention_whose_lengths_or_window_are_unknown_has_no_flops(load, rows):
    packed = shaped(*[[128, 2, 8]] * 3, [3], [3])
    settings = {"equal": {6: "64"}, "ragged": {6: "100"}, "windowed": {6: "64", 11: "16"}}
    events = []
    for at, (name, stated) in enumerate(settings.items(), 1):
        concrete = [stated.get(place, "") for place in range(12)]
        events += launched(
            "aten::_flash_attention_forward", name, 100 * at, 50, at, **packed, Concrete_Inputs=concrete
        )
    load(trace(events))
    assert rows("select kernel, flops from op_metrics where side = 'device' order by 1") == [
        ("equal", 4 * 128 * 2 * 64 * 8),
        ("ragged", None),
        ("windowed", None),
    ]


@pytest.mark.parametrize(("time_us", "other_us", "figures"), [(50, 1, (None, None)), (200, 800, (0.1, None))])
def test_utilization_that_cannot_be_true_or_lacks_most_products_is_unknown(
    load, rows, time_us, other_us, figures
):
    product = launched("aten::mm", "gemm", 10, time_us, 1, **shaped([1000, 1000], [1000, 15600]))
    other = launched("custom::product", "gemm", 10 + time_us, other_us, 2)
    load(
        trace(
            [step(1, 0, 2000), *product, *other],
            deviceProperties=[{"id": 0, "name": "NVIDIA A100-SXM4-80GB"}],
        )
    )
    assert rows(
        "select round(flops_utilization, 3), model_flops_utilization from utilization, throughput"
    ) == [figures]
