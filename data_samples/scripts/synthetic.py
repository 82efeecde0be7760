"""Write the samples that need hardware: synthetic.py FOLDER. Every number in them is made up."""

import json
import sys
from pathlib import Path


def save(path, content):
    path = Path(sys.argv[1], path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content) + "\n")


def gpu_rank(rank):
    """Data-parallel steps on one of four GPUs. Rank 2 computes a third longer, so the others wait."""
    events = []

    def add(category, name, start, duration, place=(900, 1), **args):
        times = {"ts": 1_770_000_000_000_000 + start, "dur": duration}
        events.append(
            {
                "ph": "X",
                "cat": category,
                "name": name,
                "pid": place[0],
                "tid": place[1],
                **times,
                "args": args,
            }
        )

    def launch(op, start, kernel, kernel_start, duration, stream, **args):
        add("cpu_op", op, start, 40, **args)
        add("cuda_runtime", "cudaLaunchKernel", start + 10, 10, correlation=len(events))
        add("kernel", kernel, kernel_start, duration, (rank, stream), correlation=len(events) - 1)

    for step in range(4):
        start, gemm_us = step * 10_000, 2000 if rank == 2 else 1500
        add("user_annotation", f"ProfilerStep#{step}", start, 10_000)
        add("user_annotation", "load_batch", start + 10, 300)
        for layer in range(3):
            add("user_annotation", f"layer_{layer}", start + 400 + 100 * layer, 90)
            shapes = {"Input Dims": [[8192, 4096], [4096, 4096]]}
            at = start + 500 + gemm_us * layer
            launch("aten::mm", start + 410 + 100 * layer, "ampere_fp16_gemm", at, gemm_us, 7, **shapes)
        message = {
            "Collective name": "allreduce",
            "In msg nelems": 5 * 10**7,
            "dtype": "Float",
            "Group size": 4,
        }
        done = 500 + 3 * gemm_us
        launch(
            "record_param_comms",
            start + 800,
            "ncclDevKernel_AllReduce",
            start + done,
            9500 - done,
            20,
            **message,
        )
    gpu = {"id": rank, "name": "NVIDIA A100-SXM4-80GB", "totalGlobalMem": 85 * 10**9}
    job = {"backend": "nccl", "rank": rank, "world_size": 4}
    return {"schemaVersion": 1, "deviceProperties": [gpu], "distributedInfo": job, "traceEvents": events}


# Name, category, provenance, microseconds, flops and bytes, over all steps and cores.
TPU_OPS = [
    ("fusion.1", "convolution", "net/stem/Conv2D:Conv2D", 9000, 3.2e11, 1.1e9),
    ("fusion.2", "convolution", "net/body/Conv2D:Conv2D", 21000, 1.0e12, 2.0e9),
    (
        "fusion.3",
        "convolution",
        "gradients/net/body/Conv2D_grad/Filter:Conv2DBackpropFilter",
        26000,
        1.0e12,
        3e9,
    ),
    ("fusion.4", "loop fusion", "net/body/Relu:Relu", 8000, 2e9, 3.2e9),
    ("all-reduce.1", "all-reduce", "CrossReplicaSum:CrossReplicaSum", 6000, 0, 4e8),
]
PEAK_FLOPS_PER_US, PEAK_BYTES_PER_US, SPAN_US = 61.5e6, 450e3, 80_000


def op_profile():
    def metrics(ops, time_us=None):
        own_us, flops, moved = (sum(op[at] for op in ops) for at in (3, 4, 5))
        time_us = time_us or own_us
        return {
            "rawTime": time_us * 1e6,
            "rawFlops": flops,
            "rawBytesAccessedArray": [moved, 0, 0],
            "flops": flops / PEAK_FLOPS_PER_US / SPAN_US,
            "bandwidthUtils": [moved / PEAK_BYTES_PER_US / time_us, 0, 0],
        }

    categories = [{"name": "IDLE", "metrics": metrics([], SPAN_US - sum(op[3] for op in TPU_OPS))}]
    for category in dict.fromkeys(op[1] for op in TPU_OPS):
        ops = [op for op in TPU_OPS if op[1] == category]
        leaves = [
            {"name": op[0], "metrics": metrics([op]), "xla": {"category": category, "provenance": op[2]}}
            for op in ops
        ]
        categories.append({"name": category, "metrics": metrics(ops), "children": leaves})
    return {
        "byCategory": {"name": "by_category", "metrics": metrics(TPU_OPS, SPAN_US), "children": categories}
    }


def op_stats():
    """Four steps on two cores, whose infeed is never ahead."""
    ops = [
        {
            "on_device": True,
            "name": name,
            "occurrences": 8,
            "total_time_in_us": us,
            "total_self_time_in_us": us,
        }
        | {"total_flops": flops, "total_bytes_accessed": moved}
        for name, _, _, us, flops, moved in TPU_OPS
    ]
    steps = [
        {"step_num": step, "begin_ps": step * 10**10, "duration_ps": 10**10, "infeed_duration_ps": 12 * 10**8}
        for step in range(4)
    ]
    diffs = {"1": 2, "4": 0, "7": -1}
    records = [
        {core: {"valid": True, "tpu_step_num": step, "step_diffs": diffs} for core in "01"}
        for step in range(4)
    ]
    return {
        "hlo_metrics_db": {"metrics_db": ops},
        "hlo_extrainfo_map": {"hlo_extrainfo_map": {op[0]: {"category": op[1]} for op in TPU_OPS}},
        "step_db": {"step_sequence_per_core": {core: {"step_sequence": steps} for core in "01"}},
        "run_environment": {"host_count": 1, "tpu_type": "TPU v3", "tpu_core_count": 2},
        "host_ops": {"hostops_details": [{"host_map": {"host0": {"core_map": cores}}} for cores in records]},
    }


for rank in range(4):
    save(f"synthetic-gpus/rank{rank}.pt.trace.json", gpu_rank(rank))
save("synthetic-op-profile/op_profile.json", op_profile())
save("synthetic-tpu-stats/tf_op_stats.json", op_stats())
