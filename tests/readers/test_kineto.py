import random

import pytest

from tests.builders import US
from tests.builders.kineto import annotation, kernel, launch, memory, span, step, trace


def test_self_time_leaves_out_nested_ops(load, rows):
    load(trace([span("aten::linear", 10, 100), span("aten::mm", 20, 70), span("aten::mm", 10, 5, thread=2)]))
    assert rows("select op, occurrences, total_time_ps, self_time_ps from op_metrics order by op") == [
        ("aten::linear", 1, 100 * US, 30 * US),
        ("aten::mm", 2, 75 * US, 75 * US),
    ]


@pytest.mark.parametrize("origin_us", [0, 7_361_108_244_534, 9_000_000_000_000, 1_712_345_678_901_234])
def test_times_are_exact_to_the_nanosecond(load, rows, origin_us):
    times_ns = sorted(random.Random(origin_us).sample(range(1, 10**9), 300))
    events = ",".join(
        f'{{"ph":"X","cat":"cpu_op","name":"op","ts":{origin_us + ns // 1000}.{ns % 1000:03},"dur":0.001}}'
        for ns in times_ns
    )
    load(f'{{"traceEvents":[{events}]}}')
    found = rows("select start_ps - min(start_ps) over (), duration_ps from events order by 1")
    assert found == [((ns - times_ns[0]) * 1000, 1000) for ns in times_ns]


def test_a_kernel_has_the_op_layer_and_step_of_its_launch(load, rows):
    load(
        trace(
            [
                *(step(4, 100, 50), step(5, 150, 50), annotation("encoder", 105, 30)),
                *(span("aten::mm", 110, 10), launch(112, 9), kernel("gemm", 170, 8, 9)),
                span("encoder", 169, 20, "gpu_user_annotation", 7, 0),
                span("Stream Sync", 160, 30, "cuda_sync", 7, 0),
            ]
        )
    )
    sql = "select device, step, op, kernel, layer, self_time_ps from op_steps where side = 'device'"
    assert rows(sql) == [("GPU:0", 4, "aten::mm", "gemm", "encoder", 8 * US)]


def test_all_kernels_of_a_cuda_graph_belong_to_the_step_of_its_launch(load, rows):
    kernels = [kernel(f"k{number}", 200 + 10 * number, 5, 3) for number in range(6)]
    load(trace([step(1, 100, 20), span("replay", 101, 9), launch(102, 3, "cudaGraphLaunch"), *kernels]))
    assert rows("select op, step from op_steps where side = 'device' order by op") == [
        (f"k{number}", 1) for number in range(6)
    ]


def test_a_launch_on_an_unknown_thread_is_placed_by_its_external_id(load, rows):
    far = launch(12, 9, thread=55, External_id=4)
    load(trace([span("aten::mm", 10, 10, External_id=4), far, kernel("gemm", 30, 8, 9)]))
    assert rows("select op from op_metrics where side = 'device'") == [("aten::mm",)]


def test_backward_ops_take_their_forward_ops_layer(load, rows):
    backward = "autograd::engine::evaluate_function: MmBackward0"
    load(
        trace(
            [
                span("nn.Module: Net_0", 10, 50, "python_function"),
                annotation("mlp", 12, 30),
                span("aten::mm", 15, 10, Sequence_number=5, Fwd_thread_id=0),
                span(backward, 100, 30, thread=2, Sequence_number=5, Fwd_thread_id=1),
                span("aten::mm", 105, 20, thread=2),
                *(annotation("Optimizer.step#SGD.step", 200, 20), span("aten::mm", 205, 3)),
                *(annotation("enumerate(DataLoader)#__next__", 300, 20), span("aten::mm", 305, 4)),
            ]
        )
    )
    assert rows("select layer, phase from op_metrics where op = 'aten::mm' order by self_time_ps") == [
        *((None, "optimizer"), (None, "input"), ("Net_0/mlp", "forward"), ("Net_0/mlp", "backward"))
    ]


def test_a_flow_links_backward_to_forward(load, rows):
    flow = {"cat": "fwdbwd", "name": "fwdbwd", "id": 1, "pid": 100, "tid": 1}
    ops = [annotation("head", 10, 20), span("aten::mm", 12, 5), span("MmBackward0", 50, 9)]
    load(trace([*ops, flow | {"ph": "s", "ts": 12}, flow | {"ph": "f", "ts": 50}]))
    assert rows("select layer, phase from op_metrics where op = 'MmBackward0'") == [("head", "backward")]


CONVOLUTION = ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"]


@pytest.mark.parametrize(
    ("op", "dims", "concrete", "flops"),
    [
        ("mm", [[2, 3], [3, 5]], [], 60),
        ("addmm", [[5], [2, 3], [3, 5]], [], 60),
        ("bmm", [[4, 2, 3], [4, 3, 5]], [], 240),
        ("convolution", [[1, 3, 8, 8], [6, 3, 3, 3], []], CONVOLUTION, 2 * 6 * 16 * 27),
        ("convolution", [[1, 3, 8, 8], [6, 3, 3, 3], []], [], None),
        (
            "convolution_backward",
            [[1, 6, 4, 4], [1, 3, 8, 8], [6, 3, 3, 3]],
            ["", *CONVOLUTION, "[True, True, False]"],
            4 * 6 * 16 * 27,
        ),
        ("scaled_dot_product_attention", [[2, 4, 8, 16]] * 3, [], 4 * 2 * 4 * 8 * 8 * 16),
        ("_flash_attention_forward", [[2, 8, 4, 16]] * 3, [], 4 * 2 * 4 * 8 * 8 * 16),
        ("_scaled_dot_product_flash_attention_backward", [[2, 4, 8, 16]] * 4, [], 10 * 2 * 4 * 8 * 8 * 16),
        ("mm", "N/A", [], None),
        ("mm", [[2.0, "3"], [3, 5]], [], 60),
        ("mm", [["s0", 3], [3, 5]], [], None),
    ],
)
def test_flops_follow_from_shapes(load, rows, op, dims, concrete, flops):
    load(trace([span(f"aten::{op}", 1, 9, Input_Dims=dims, Concrete_Inputs=concrete)]))
    assert rows("select sum(flops) from op_metrics") == [(flops,)]


def test_flops_count_once_on_the_longest_kernel(load, rows):
    dims = [[2, 4, 8, 16]] * 3
    nested = [span("aten::scaled_dot_product_attention", 1, 20, Input_Dims=dims)]
    nested += [span("aten::_scaled_dot_product_flash_attention", 2, 10, Input_Dims=dims)]
    load(trace([*nested, launch(3, 1), launch(5, 2), kernel("pack", 30, 1, 1), kernel("flash", 32, 9, 2)]))
    assert rows("select kernel, flops from op_metrics where flops > 0") == [("flash", 32768)]


def test_overlapped_communication_is_not_exposed(load, rows):
    message = {"Collective_name": "allreduce", "In_msg_nelems": 500, "dtype": "Half", "Group_size": 8}
    nccl = [
        span("record_param_comms", 1, 5, **message),
        launch(2, 1),
        kernel("ncclKernel_AllReduce", 130, 40, 1, 20),
    ]
    load(trace([kernel("gemm", 100, 50), *nccl, kernel("gemm", 190, 10)]))
    sql = "select span_ps, idle_ps, compute_ps, communication_ps, exposed_communication_ps from utilization"
    assert rows(sql) == [(100 * US, 20 * US, 60 * US, 40 * US, 20 * US)]
    assert rows("select collective, size_bytes, group_size, bytes_per_s from collectives") == [
        ("all_reduce", 1000, 8, 25e6)
    ]


def test_the_peak_is_split_among_its_holders(load, rows):
    ops = [annotation("mlp", 10, 20), span("aten::mm", 11, 9), span("aten::empty", 12, 2)]
    load(trace([*ops, memory(13, 300, 8, 1300), memory(40, -300, 8, 1000), memory(50, 200, 8, 1200)]))
    assert rows("select op, layer, held_bytes from peak_holders order by 3") == [
        ("aten::mm", "mlp", 300),
        ("(before the capture)", None, 1000),
    ]
    assert rows("select freed_ps - time_ps from allocations order by time_ps") == [(27 * US,), (None,)]


def test_ranks_share_steps_and_cycles_add_up(load, rows):
    load(
        {
            f"job_{rank}.{cycle}.pt.trace.json": trace(
                [step(cycle, 1000 * cycle, 100), span("aten::mm", 1000 * cycle, 10 + rank)],
                distributedInfo={"backend": "nccl", "rank": rank, "world_size": 2},
            )
            for rank in (0, 1)
            for cycle in (3, 8)
        }
    )
    assert rows("select steps from runs") == [(2,)]
    assert rows("select host, self_time_ps from op_metrics where op = 'aten::mm' order by 1") == [
        ("rank 0", 20 * US),
        ("rank 1", 22 * US),
    ]


def test_impossible_times_are_reported_and_hold_no_time(load, rows):
    start = 1_700_000_000_000_000
    sound = [kernel("gemm", start + 10 * number, 5) for number in range(1, 9)]
    load(trace([kernel("zero", 0, start), kernel("wild", start, 10**7), *sound]))
    assert rows("select sum(self_time_ps), (select span_ps from utilization) from op_metrics") == [
        (50 * US, 85 * US)
    ]
    assert rows("select code from problems where severity = 'warning' order by 1") == [
        ("implausible_duration",),
        ("implausible_time",),
    ]


def test_users_override_a_devices_peak(load, rows, db):
    load(trace([kernel("gemm", 1, 5)], deviceProperties=[{"id": 0, "name": "NVIDIA H100 80GB HBM3"}]))
    assert rows("select peak_flops_per_s from devices") == [(989.4e12,)]
    (db.path / "peaks.csv").write_text("device_type,peak_flops_per_s,peak_bytes_per_s\nH100,67e12,\n")
    assert rows("select peak_flops_per_s, peak_bytes_per_s from devices") == [(67e12, 3350e9)]


@pytest.mark.parametrize(("lead", "verdict"), [(0, "starved"), (2, "runs ahead")])
def test_host_ops_tell_whether_the_host_runs_ahead(load, db, lead, verdict):
    events = []
    for number in range(8):
        start = 1000 + 100 * number
        events += [step(number, start, 100), launch(start + 1, number + 1)]
        events += [kernel("gemm", start + 100 * lead + 10, 20, number + 1)]
    load(trace(events))
    [row] = db.report("host-ops")
    assert (row["stage"], row["max_diff"], row["verdict"]) == ("launch", lead, verdict)
