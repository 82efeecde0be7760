import pytest

from tests.builders import US
from tests.builders.kineto import annotation, kernel, launch, launched, span, step, trace
from tests.builders.xspace import Space, hlo

NAME = "host0.xplane.pb"


def test_a_kernels_category_follows_what_it_does(load, rows):
    expected = {
        ("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)", "f"): "communication",
        ("mscclKernel_Sum_hip_bfloat16_Simple_false", "f"): "communication",
        ("void deep_ep::internode_ll::combine<7168>(void*)", "f"): "communication",
        ("void vllm::cross_device_reduce_2stage<__nv_bfloat16, 8>(vllm::RankData*)", "f"): "communication",
        ("_ZN5aiter26cross_device_reduce_1stageIDF16bLi8EEEvPNS_8RankDataE", "f"): "communication",
        ("void (anonymous namespace)::multimem_all_reduce_kernel<float, 16>(float*)", "f"): "communication",
        ("void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 8>()", "f"): "communication",
        ("void mori::moe::EpDispatchIntraNodeKernel<bf16>()", "f"): "communication",
        ("void tensorrt_llm::kernels::moe_comm::moeA2ACombineKernel<8>()", "f"): "communication",
        ("kuserbuffers_pushrecv", "f"): "communication",
        ("nobody_knows_this", "symm_mem::two_shot_all_reduce_"): "communication",
        ("nor_this", "_C_custom_ar::all_reduce"): "communication",
        ("void deep_ep::layout::get_dispatch_layout<256>(long*)", "f"): "other",
        ("triton_poi_fused_all_gather_into_tensor_0", "f"): "elementwise",
        ("sm90_gemm_bf16", "symm_mem::fused_all_gather_matmul"): "matmul",
        ("void at::native::elementwise_kernel<4>()", "c10d::allreduce_"): "reduction",
        ("small_reduce_kernel", "f"): "reduction",
        ("void cutlass::Kernel<cutlass::gemm::collective::RowBroadcast>()", "f"): "matmul",
        ("void at::native::elementwise_kernel<cos(at::TensorIteratorBase&)>()", "aten::cos"): "elementwise",
        ("fused_memset_softmax", "f"): "normalization",
        ("memset_and_count", "f"): "other",
        ("__amd_rocclr_copyBuffer", "c10d::allreduce_"): "memory copy",
        ("memset32", "f"): "memory copy",
    }
    load(trace([e for n, (name, op) in enumerate(expected, 1) for e in launched(op, name, 100 * n, 9, n)]))
    found = rows("select kernel, op, category from op_metrics where side = 'device'")
    assert {(name, op): category for name, op, category in found} == expected
    kinds = list(expected.values())
    communication = kinds.count("communication")
    assert rows(
        "select compute_ps, communication_ps, (select count(*) from collectives) from utilization"
    ) == [
        (
            9 * US * (len(kinds) - communication - kinds.count("memory copy")),
            9 * US * communication,
            communication,
        )
    ]


def test_only_a_queue_of_batches_is_input(load, rows):
    inputs, others = ["QueueDequeueManyV2", "InfeedEnqueueTuple"], ["DoEnqueueProgram", "TensorIterator"]
    load(trace([span(name, 10 * at, 5) for at, name in enumerate(inputs + others, 1)]))
    assert {op for (op,) in rows("select op from op_metrics where category = 'input'")} == set(inputs)


def test_a_kernels_own_arguments_make_it_a_collective(load, rows):
    message = {
        "Collective_name": "_allgather_base",
        "In_msg_nelems": 10,
        "Out_msg_nelems": 80,
        "Group_size": 8,
    }
    load(trace([kernel("gemm_like_name", 1, 4, dtype="BFloat16", **message)]))
    assert rows("select collective, group_size, size_bytes from collectives") == [("all_gather", 8, 160)]
    assert rows("select compute_ps, category from utilization, op_metrics") == [(0, "communication")]


@pytest.mark.parametrize(("has_op", "groups", "size"), [(True, 3, 256), (False, 1, 256), (False, 3, None)])
def test_an_all_gathers_size_is_its_outputs_or_unknown(load, rows, has_op, groups, size):
    op = span("c10d::_allgather_base_", 1, 9, Input_Dims=[[64], [16], []], Input_type=["float", "float", ""])
    enqueue = annotation("nccl:_all_gather_base", 2, 6, Input_Dims=[[16]], Input_type=["float"])
    events = [*[op] * has_op, span("record_param_comms", 1.5, 8), enqueue, launch(3, 1)]
    job = {"rank": 0, "world_size": 4, "pg_count": groups}
    load(trace([*events, kernel("ncclDevKernel_Generic", 20, 5, 1)], distributedInfo=job))
    assert rows("select collective, size_bytes from collectives") == [("all_gather", size)]


def test_an_enqueue_on_the_host_has_a_size_but_no_time(load, rows, db):
    message = {"Input_Dims": [[100]], "Input_type": ["float"]}
    wrappers = [span("All2All_Pooled_Req", 1, 30, **message), span("c10d::alltoall_base_", 2, 20)]
    load(trace([*wrappers, annotation("nccl:all_to_all", 3, 6, **message), annotation("all_reduce", 50, 5)]))
    assert rows("select collective, size_bytes, duration_ps, bytes_per_s from collectives") == [
        ("all_to_all", 400, None, None)
    ]
    assert db.report("collectives").column("time_ps") == [None]


@pytest.mark.parametrize("on_gpus", [False, True])
@pytest.mark.parametrize(("late_us", "stragglers"), [(50, [("rank 1", 50 * US)]), (1, [])])
def test_the_gloo_rank_that_comes_last_is_the_straggler(load, rows, late_us, stragglers, on_gpus):
    def rank(number):
        events, delay = [], late_us * (number == 1)
        for each in (1, 2, 3):
            start = 300 * each
            events += [step(each, start, 300), span("c10d::allreduce_", start + 200 + delay, 2)]
            events += [annotation("gloo:all_reduce", start + 201 + delay, 60 - delay, thread=2)]
            events += launched("aten::mm", "gemm", start + 1, 150, each) if on_gpus else []
        return trace(events, distributedInfo={"backend": "gloo", "rank": number, "world_size": 3})

    load({f"{number}.json": rank(number) for number in range(3)})
    assert rows("select host, late_ps from stragglers where is_straggler") == stragglers
    assert rows("select count(*), (select count(*) from collectives) from stragglers") == [(3, 9)]


def test_an_xla_collectives_size_is_the_larger_of_input_and_output(load, rows):
    collectives = [
        ("all-gather.1", "all-gather", [40], "part"),
        ("all-gather-start.2", "all-gather-start", ([10], [40]), "part"),
        ("all-reduce-start.3", "all-reduce-start", [40], "whole"),
        ("reduce-scatter-start.4", "async-start", (([40],), [10]), "whole"),
        ("collective-permute-start.5", "collective-permute-start", ([40], [40], [], []), "whole"),
    ]
    space = Space()
    program = hlo(("part", "parameter", [10]), ("whole", "parameter", [40]), *collectives)
    space.plane("/host:metadata").define("jit_f(4)", 4, **program)
    gpu = space.plane("/device:GPU:0")
    for number, (name, *_) in enumerate(collectives):
        gpu.event("Stream #1", "ncclDevKernel_SendRecv", 10 * number, 5, hlo_op=name, program_id=4)
    load(space.bytes(), NAME)
    kinds = ["all_gather", "all_gather", "all_reduce", "reduce_scatter", "permute"]
    assert rows("select collective, size_bytes from collectives order by start_ps") == [
        (k, 160) for k in kinds
    ]


def test_a_tpu_collectives_size_comes_from_its_text(load, rows):
    part, whole = "bf16[1,128]{1,0:T(2,128)(2,1)}", "bf16[8,128]{1,0:T(8,128)(2,1)}"
    texts = [
        f"%all-gather.1 = {whole} all-gather({part} %x), replica_groups=[1,8]<=[8], dimensions={{0}}",
        f"%all-gather-done.2 = {whole} all-gather-done(({part}, {whole}) %all-gather-start.2)",
        f"%reduce-scatter.3 = {part} reduce-scatter({whole} %y), to_apply=%add",
    ]
    space = Space()
    tpu = space.plane("/device:TPU:0")
    for number, text in enumerate(texts):
        tpu.event("XLA Ops", text, 10 * number, 5)
    load(space.bytes(), NAME)
    assert rows("select size_bytes from collectives") == [(2048,)] * 3
