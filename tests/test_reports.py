"""The values of every canned report, worked out from the small runs that are built here."""

from typing import NamedTuple

import pytest

import profdb
from profdb.query.reports import canned_reports
from profdb.readers.shared.proto import message_class
from tests.builders import US, allocation_log, recording, save, server
from tests.builders.kineto import annotation, kernel, launch, memory, span, step, trace
from tests.builders.snapshot import MIB, Allocator, frames
from tests.builders.xspace import Space

MB = 10**6
PEAKS = "device_type,peak_flops_per_s,peak_bytes_per_s\nTest GPU,1e12,1e11\n"


def rank(number):
    """Two steps of 1,000 µs. Each waits 100 µs for input, and its GPU then does this:

                                   rank 0     rank 1
    encoder, forward, 1e8 flops    200..400   200..500   allocates 4 MB
    head, forward                  500..550   500..550   allocates 1 MB
    encoder, backward, 1e8 flops   550..800   550..800   allocates 2 MB, once the head's are freed
    all-reduce of 4 MB             700..900   800..900

    The GPU holds 3 MB from before. Its span is 1,700 µs, from the first step's 200 to the second's 900.
    """
    events, late = [], 100 * number
    product = {"Input_Dims": [[500, 200], [200, 500]], "Input_type": ["c10::BFloat16"] * 2}
    reduction = {"Collective_name": "allreduce", "In_msg_nelems": MB, "Out_msg_nelems": MB, "dtype": "Float"}
    reduction |= {"Group_size": 2, "Process_Group_Name": "0"}
    for at in (1000, 2000):
        events += [
            *(step(at // 1000, at, 1000), annotation("load_batch", at, 100)),
            annotation("encoder", at + 100, 50),
            span("aten::mm", at + 110, 20, Sequence_number=at, Fwd_thread_id=0, **product),
            *(launch(at + 112, at + 1), kernel("gemm", at + 200, 200 + late, at + 1)),
            memory(at + 115, 4 * MB, 1, 7 * MB),
            annotation("head", at + 200, 50),
            span("aten::relu", at + 210, 10, Sequence_number=at + 1, Fwd_thread_id=0),
            *(launch(at + 212, at + 2), kernel("clamp", at + 500, 50, at + 2)),
            *(memory(at + 215, MB, 2, 8 * MB), memory(at + 290, -MB, 2, 7 * MB)),
            span(
                "autograd::engine::evaluate_function: MmBackward0",
                at + 300,
                50,
                Sequence_number=at,
                Fwd_thread_id=1,
            ),
            span("aten::mm", at + 310, 20, **product),
            *(launch(at + 312, at + 3), kernel("gemm", at + 550, 250, at + 3)),
            memory(at + 315, 2 * MB, 3, 9 * MB),
            *(span("record_param_comms", at + 400, 10, **reduction), launch(at + 402, at + 4)),
            kernel("ncclKernel_AllReduce", at + 700 + late, 200 - late, at + 4, stream=9, **reduction),
            *(memory(at + 950, -4 * MB, 1, 5 * MB), memory(at + 951, -2 * MB, 3, 3 * MB)),
        ]
    job = {"backend": "nccl", "rank": number, "world_size": 2}
    return trace(events, distributedInfo=job, deviceProperties=[{"id": 0, "name": "Test GPU"}])


def tpu():
    """The peaks are 1e12 flops and 1e11 bytes a second, so the roof bends at 10 flops a byte."""
    space = Space()
    peaks = {"peak_teraflops_per_second": 1.0, "peak_hbm_bw_gigabytes_per_second": 100.0}
    plane = space.plane("/device:TPU:0", device_type_string="Test TPU", **peaks)
    ops = [("dot", "net/dense", 0, 100, 5 * 10**7, MB), ("add", "net/norm", 150, 50, 10**6, 4 * MB)]
    for symbol, (name, scope, start, duration, flops, moved) in enumerate(ops, 1):
        read_from_hbm = message_class("xspace.MemoryAccesses")(
            accesses=[{"operation": 1, "space": 1, "bytes": moved}]
        )
        costs = {
            "flops": flops,
            "bytes_accessed": moved,
            "memory_access_breakdown": read_from_hbm.SerializeToString(),
        }
        plane.define(
            name, tf_op=f"{scope}/{name}:", hlo_category=name, program_id=1, symbol_id=symbol, **costs
        )
        plane.event("XLA Ops", name, start * US, duration * US)
    return space.bytes()


def starved():
    """Two steps of 100 µs that each wait 40 for a batch. Mapping takes 25 µs of that, and reading 10."""
    space = Space()
    host = space.plane("/host:CPU")
    for at in (0, 100):
        host.event("python", "train", at * US, 100 * US, step_num=at // 100)
        host.event("python", "IteratorGetNext:IteratorGetNext", at * US, 40 * US)
        host.event("python", "Iterator::Map", (at + 1) * US, 35 * US)
        host.event("python", "Iterator::Map::TFRecord", (at + 2) * US, 10 * US)
        host.event("python", "dense/MatMul:MatMul", (at + 50) * US, 45 * US)
    return space.bytes()


def crash():
    """A segment of 20 MiB has blocks of 6 and 4 in use, with 5 free on either side of the second. It needs 8."""
    allocator = Allocator()
    blocks = [allocator.alloc(size * MIB, line) for line, size in enumerate((6, 5, 4), 1)]
    allocator.free(blocks[1])
    allocator.record("oom", size=8 * MIB, device_free=MIB, frames=frames(9))
    allocator.free(blocks[0])
    return allocator.dump()


RUNS = {
    "recorded": recording.window() | recording.window(first=50, log=900, reason="every"),
    "server": {"t.json": server.serve([(server.decode(8), [(server.PRODUCT, 400)])] * 2)},
    "crash": {"snapshot.pickle": crash()},
    "job": {"rank0.pt.trace.json": rank(0), "rank1.pt.trace.json": rank(1), "config.json": '{"lr": 0.5}'},
    "tpu": {"host.xplane.pb": tpu()},
    "starved": {"host.xplane.pb": starved()},
    # Each output is rounded up by 56 bytes.
    "log": {"gpu_0_outputs.txt": allocation_log({"conv": 200, "pool": 72, "pool_1": 60})},
    "cut": {"w.pt.trace.json": trace([step(1, 1, 9), span("aten::mm", 2, 5), span("aten::add", 8, 1)])[:-30]},
}


class Case(NamedTuple):
    run: str
    columns: str
    rows: list
    options: dict | None = None


# Over both ranks and steps, the GPUs spend 1,000 µs in forward products, 1,000 in backward ones, 200 in the
# head and 600 in the all-reduce: 2,800 in all.
EXPECTED = {
    "allocations": [
        Case(
            "job",
            "name requested_bytes memory_fraction allocations largest_bytes",
            [("aten::mm", 24 * MB, 6 / 7, 8, 4 * MB), ("aten::relu", 4 * MB, 1 / 7, 4, MB)],
        ),
        Case("job", "name requested_bytes", [("encoder", 24 * MB), ("head", 4 * MB)], {"by": "layer"}),
        Case("log", "name requested_bytes allocated_bytes", [("GPU_0_bfc", 332, 500)], {"by": "allocator"}),
    ],
    "allocator-waste": [
        Case(
            "log",
            "device allocator allocations requested_bytes wasted_bytes wasted_fraction worst_op",
            [("GPU:0", "GPU_0_bfc", 3, 332, 168, 168 / 500, "conv")],
        )
    ],
    "collectives": [
        # Between two ranks, each link carries the whole size once.
        Case(
            "job",
            "collective group_size occurrences time_ps size_bytes bytes_per_s bus_bytes_per_s",
            [("all_reduce", 2, 4, 600 * US, 16 * MB, 16e6 / 600e-6, 16e6 / 600e-6)],
        ),
        # Rank 0 waits 100 µs in each step, and the transfer takes 100 on both.
        Case(
            "job",
            "each_bytes wait_ps transfer_ps transfer_bus_bytes_per_s waited_for",
            [(4 * MB, 200 * US, 400 * US, 4e6 / 100e-6, "rank 1")],
            {"by": "size"},
        ),
    ],
    "communication": [
        Case(
            "job",
            "host communication_ps overlapped_ps exposed_ps overlapped_fraction exposed_span_fraction",
            [
                ("rank 0", 400 * US, 200 * US, 200 * US, 0.5, 2 / 17),
                ("rank 1", 200 * US, 0, 200 * US, 0, 2 / 17),
            ],
        )
    ],
    # The host never waits for the GPU, and step 2 waits for its first launch. So step 1's kernels decide nothing.
    "critical-path": [
        Case(
            "job",
            "name per_step_ps step_share",
            [
                *(("python", 740 * US, 0.74), ("input", 100 * US, 0.1), ("launch", 87 * US, 0.087)),
                *(("host", 63 * US, 0.063), ("communication", 10 * US, 0.01)),
            ],
            {"limit": 0},
        ),
        Case(
            "tpu",
            "name per_step_ps",
            [
                *(("compute", 150 * US), ("net/dense", 100 * US), ("net/norm", 50 * US)),
                *(("unknown", 50 * US), ("net/norm", 50 * US)),
            ],
            {"by": "layer"},
        ),
    ],
    "environment": [
        Case(
            "job",
            "kind setting value",
            [
                ("hardware", "Test GPU", "2"),
                *(
                    ("setting", "backend", "nccl"),
                    ("setting", "rank", "0, 1"),
                    ("setting", "world_size", "2"),
                ),
                ("tag", "lr", "0.5"),
            ],
        )
    ],
    "host-ops": [
        # Each launch comes in its own step, and the GPUs idle for over a tenth of their span.
        Case(
            "job",
            "stage host steps min_diff max_diff ahead_fraction verdict",
            [
                (stage, f"rank {number}", 2, 0, 0, 0, "starved")
                for stage in ("input", "launch")
                for number in (0, 1)
            ],
        )
    ],
    # From 900 on, the host is in Python for 100 µs, fetches for 100, and launches at 112 what starts at 200.
    # Rank 0 also has a gap of 100 µs before the head, which was launched long before.
    "idle": [
        Case(
            "job",
            "name per_step_ps step_share",
            [
                ("python", 110 * US, 0.11),
                ("input", 100 * US, 0.1),
                ("host", 90 * US, 0.09),
                ("queued", 50 * US, 0.05),
            ],
            {"limit": 0},
        ),
        Case(
            "starved",
            "name per_step_ps",
            [
                ("input", 40 * US),
                ("IteratorGetNext", 40 * US),
                ("python", 15 * US),
                ("(outside any op)", 15 * US),
            ],
        ),
    ],
    "input": [
        Case("job", "verdict input_fraction input_wait_ps", [("partly input-bound", 0.1, 100 * US)]),
        Case(
            "starved",
            "verdict input_fraction step_time_ps slowest_stage stage_per_step_ps",
            [("input-bound", 0.4, 100 * US, "Iterator::Map", 25 * US)],
        ),
    ],
    "kernels": [
        Case(
            "job",
            "kernel time_ps time_fraction occurrences mean_ps",
            [
                ("gemm", 2000 * US, 20 / 28, 8, 250 * US),
                ("ncclKernel_AllReduce", 600 * US, 6 / 28, 4, 150 * US),
                ("clamp", 200 * US, 2 / 28, 4, 50 * US),
            ],
        ),
        Case("job", "kernel op", [("gemm", "aten::mm")], {"limit": 1}),
    ],
    "layers": [
        Case(
            "job",
            "layer time_ps time_fraction forward_ps backward_ps forward_bytes backward_bytes flops",
            [
                ("encoder", 2000 * US, 20 / 28, 1000 * US, 1000 * US, 16 * MB, 8 * MB, 8e8),
                ("(no layer)", 600 * US, 6 / 28, None, None, None, None, None),
                ("head", 200 * US, 2 / 28, 200 * US, None, 4 * MB, None, None),
            ],
        ),
        Case("tpu", "layer time_ps", [("net/dense", 100 * US), ("net/norm", 50 * US)]),
        Case("tpu", "layer time_ps", [("net", 150 * US)], {"depth": 1}),
    ],
    # The encoder's forward block lasts until the backward pass, and its backward block beyond it.
    "lines": [
        Case(
            "recorded",
            "source_line per_step_ps ops_ps backward_ps python_ps input_ps host_ps line_text",
            [
                ("train.py:2", 520 * US, 480 * US, 300 * US, 2 * US, None, 200 * US, "y = x @ weights"),
                ("train.py:4", 300 * US, None, None, 300 * US, None, 300 * US, "log(y)"),
                ("train.py:1", 100 * US, None, None, None, 100 * US, 100 * US, "for x in loader:"),
            ],
            {"limit": 3},
        )
    ],
    "windows": [
        Case(
            "recorded",
            "name why first_ps later_ps",
            [("steps 50 to 52", "every", 1100 * US, 1700 * US), ("train.py:4", "python", 300 * US, 900 * US)],
            {"limit": 1},
        )
    ],
    "memory-parts": [
        Case(
            "job",
            "purpose held_bytes peak_fraction",
            [
                *(("activations", 4 * MB, 4 / 9), ("gradients", 2 * MB, 2 / 9)),
                *(("weights", 2 * MB, 2 / 9), ("(before the capture)", MB, 1 / 9)),
            ],
        )
    ],
    "oom": [
        Case(
            "crash",
            "name size_bytes is_fragmented",
            [
                *(("asked for", 8 * MIB, None), ("in use", 10 * MIB, None)),
                *(("model.py:1", 6 * MIB, None), ("model.py:3", 4 * MIB, None)),
                *(("free on the device", MIB, None), ("cached", 10 * MIB, True)),
            ],
        )
    ],
    "memory-peak": [
        Case(
            "job",
            "layer holder held_bytes peak_fraction blocks peak_bytes",
            [
                ("encoder", "aten::mm", 6 * MB, 2 / 3, 2, 9 * MB),
                (None, "(before the capture)", 3 * MB, 1 / 3, None, 9 * MB),
            ],
        )
    ],
    "op-tree": [
        Case(
            "tpu",
            "path depth total_time_ps time_fraction flops",
            [
                ("net", 0, 150 * US, 1, 5.1e7),
                ("net/dense", 1, 100 * US, 2 / 3, 5e7),
                ("net/norm", 1, 50 * US, 1 / 3, 1e6),
            ],
            {"root": "net", "depth": 1},
        ),
        Case(
            "job",
            "depth path total_time_ps",
            [(0, "", 2800 * US), (1, "encoder", 2000 * US), (1, None, 800 * US)],
            {"tree": "layer", "depth": 1, "limit": 1},
        ),
    ],
    "op-types": [
        Case(
            "job",
            "op_type time_ps time_fraction cumulative_time_fraction requested_bytes memory_fraction occurrences",
            [("aten::mm", 2000 * US, 20 / 28, 1, 24 * MB, 6 / 7, 8)],
            {"side": "device", "limit": 1},
        ),
        Case(
            "log",
            "op_type requested_bytes cumulative_memory_fraction",
            [("conv", 200, 1), ("pool", 132, 132 / 332)],
            {"by": "memory"},
        ),
    ],
    "problems": [Case("cut", "severity code", [("warning", "cut")]), Case("starved", "code", [])],
    "roofline": [
        Case(
            "tpu",
            "op flops_per_s flops_per_byte bound_by roof_fraction",
            [("dot", 5e11, 50, "compute", 0.5), ("add", 2e10, 0.25, "memory", 0.8)],
        )
    ],
    "shapes": [
        Case(
            "job",
            "op_type shapes dtypes calls time_ps flops_per_s bytes_per_s bound_by roof_fraction",
            [("aten::mm", "[500,200] [200,500]", "bfloat16", 8, 2000 * US, 4e11, 3.6e9, "compute", 0.4)],
        )
    ],
    "steps": [
        Case(
            "job",
            "step duration_ps slowest_ps period_ps communication_ps devices",
            [(1, 700 * US, 700 * US, 1000 * US, 150 * US, 2), (2, 700 * US, 700 * US, None, 150 * US, 2)],
        ),
        Case("starved", "step duration_ps input_wait_ps", [(0, 100 * US, 40 * US)], {"limit": 1}),
    ],
    "serving": [Case("server", "kind requests steps median_ps", [("decode", 8, 2, 400 * US)])],
    "stragglers": [
        Case("job", "host late_ps late_fraction evidence", [("rank 1", 100 * US, 0.1, "collectives")]),
        Case("job", "doing", [("It spends 100.00 µs a step more than the others computing in encoder.",)]),
        Case(
            "job",
            "host compute_ps is_straggler",
            [("rank 1", 600 * US, True), ("rank 0", 500 * US, False)],
            {"all": "yes"},
        ),
    ],
    "summary": [
        Case(
            "job",
            "device_type devices steps step_time_ps op_time_ps top_op",
            [("Test GPU", 2, 2, 1000 * US, 2800 * US, "aten::mm")],
        ),
        Case(
            "job",
            "busy_fraction flops_utilization input_fraction peak_bytes requested_bytes",
            [(26 / 34, 4 / 17, 0.1, 9 * MB, 28 * MB)],
        ),
    ],
    "top-ops": [
        Case(
            "job",
            "op self_time_ps time_fraction occurrences layer flops flops_utilization",
            [("aten::mm", 2000 * US, 20 / 28, 8, "encoder", 8e8, 0.4)],
            {"limit": 1},
        ),
        Case("starved", "op self_time_ps op_type", [("dense/MatMul", 90 * US, "MatMul")], {"limit": 1}),
    ],
    "utilization": [
        Case(
            "job",
            "host span_ps busy_fraction idle_ps compute_ps flops_utilization",
            [
                ("rank 0", 1700 * US, 12 / 17, 500 * US, 1000 * US, 4 / 17),
                ("rank 1", 1700 * US, 14 / 17, 300 * US, 1200 * US, 4 / 17),
            ],
        ),
        Case("tpu", "busy_fraction flops_utilization bandwidth_utilization", [(0.75, 51 / 200, 50 / 200)]),
    ],
    "wasted": [
        Case(
            "tpu",
            "op wasted_ps wasted_fraction flops_utilization bandwidth_utilization",
            [("dot", 50 * US, 50 / 150, 0.5, 0.1), ("add", 49 * US, 49 / 150, 0.02, 0.8)],
        )
    ],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for run, files in RUNS.items():
        for name, content in files.items():
            save(folder / run / name, content)
    db = profdb.open(folder / "store")
    db.ingest([folder / run for run in RUNS], jobs=1)
    save(db.path / "peaks.csv", PEAKS)
    return db


def test_every_report_has_expected_rows():
    assert {report.name for report in canned_reports()} == {
        name for name, cases in EXPECTED.items() if any(case.rows for case in cases)
    }


@pytest.mark.parametrize(
    ("name", "case"),
    [pytest.param(name, case, id=f"{name}-{case.run}") for name, cases in EXPECTED.items() for case in cases],
)
def test_a_report_has_the_expected_rows(built, name, case):
    # All runs at once, so that one run's figures would show in another's.
    rows = [row for row in built.report(name, options=case.options) if row["run"] == case.run]
    found = [tuple(row[column] for column in case.columns.split()) for row in rows]
    assert found == [pytest.approx(row) for row in case.rows]
