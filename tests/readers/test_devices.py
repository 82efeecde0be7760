import json

import pytest

from profdb.model.devices import peaks_of
from profdb.model.peaks import PEAKS, SOURCES
from tests.builders import US
from tests.builders.kineto import annotation, flow, kernel, launch, launched, named, span, trace
from tests.builders.xspace import Space, hlo

NAME = "host0.xplane.pb"
HOPPER = {"compute_cap_major": 9, "compute_cap_minor": 0, "core_count": 132, "clock_rate": 1_980_000}
H100 = [{"id": 0, "name": "NVIDIA H100 80GB HBM3"}]
TFLOPS = {
    "NVIDIA H100 80GB HBM3": 989.4,
    "NVIDIA H100 PCIe": 756,
    "NVIDIA H200 NVL": 835.5,
    "NVIDIA H20": 148,
    "NVIDIA GB300": 2500,
    "NVIDIA B300 SXM6 AC": 2250,
    "Tesla V100-PCIE-16GB": 112,
    "NVIDIA A10G": 70,
    "AMD Instinct MI355X": 2516.6,
    "AMD Instinct MI300X VF": 1307.4,
    "NVIDIA GeForce RTX 4080 SUPER": 104.4,
    "NVIDIA GeForce RTX 4090 D": None,
    "NVIDIA GeForce RTX 4090 Laptop GPU": None,
    "NVIDIA A100-SXM4-40GB MIG 1g.5gb": None,
    "NVIDIA A10-4Q": None,
}


def gpus(stats):
    space = Space()
    for number, its in enumerate(stats):
        space.plane(f"/device:GPU:{number}", **its).event("Stream #1", "gemm", 0, 5)
    return space.bytes()


def test_a_card_has_one_peak_in_every_format(load, rows):
    cards = [{"id": number, "name": name} for number, name in enumerate(TFLOPS)]
    load(
        trace([kernel("gemm", 1, 5, device=card["id"]) for card in cards], deviceProperties=cards),
        run="torch",
    )
    listed = {name: peak for name, peak in TFLOPS.items() if peak}
    load(gpus(HOPPER | {"gpu_device_name": name, "core_count": 304} for name in listed), NAME, "jax")
    sql = "select device_type, round(peak_flops_per_s / 1e12, 1) from devices where run = $run"
    assert (dict(rows(sql, run="torch")), dict(rows(sql, run="jax"))) == (TFLOPS, listed)


def test_ingest_and_the_view_agree_on_every_listed_peak(load, rows):
    stated = {"peak_teraflops_per_second": 1.0}
    load(gpus(stated | {"gpu_device_name": peak.name} for peak in PEAKS), NAME)
    found = {name: peaks for name, *peaks in rows("select device_type, columns('peak_') from devices")}
    for peak in PEAKS:
        assert set(peak.sources.split()) <= SOURCES.keys()
        assert found[peak.name] == list(peaks_of({"device_type": peak.name, "peak_flops_per_s": 1e12}))
        assert found[peak.name][0] == (1 if peak.name.startswith("TPU") else peak.teraflops_per_s) * 1e12


def test_an_unlisted_or_unnamed_chip_is_known_by_its_cores_and_clock(load, rows):
    def chip(major, minor, cores, name="", **more):
        stats = {"compute_cap_major": major, "compute_cap_minor": minor, "core_count": cores}
        return stats | {"clock_rate": 2_000_000, "gpu_device_name": name} | more

    amd = {"device_vendor": "AMD"}
    chips = [
        chip(9, 0, 132, memory_size=85 * 10**9),
        chip(9, 4, 304, memory_size=274 * 10**9, **amd),
        chip(9, 5, 256, "gfx950", **amd),
        chip(9, 4, 38, "AMD Instinct MI300X", **amd),
        chip(8, 0, 14, "NVIDIA A100-SXM4-40GB MIG 1g.5gb"),
        chip(8, 9, 76, "NVIDIA GeForce RTX 4090 Laptop GPU"),
        chip(14, 0, 100),
    ]
    load(gpus(chips), NAME)
    assert rows("select device_type, round(peak_flops_per_s / 1e12) from devices order by device") == [
        ("NVIDIA H100", 989),
        ("AMD Instinct MI325X", 1307),
        ("gfx950", 2097),
        ("AMD Instinct MI300X (38 of 304 cores)", 156),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", 57),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", 78),
        ("Nvidia GPU 14.0", None),
    ]


@pytest.mark.parametrize(("time_us", "codes"), [(200, []), (100, [("warning", "above_peak")])])
def test_work_above_the_peak_is_a_problem(load, rows, time_us, codes):
    product = launched("aten::mm", "gemm", 1, time_us, 1, Input_Dims=[[4096, 4096]] * 2)
    load(trace([*product, kernel("relu", 5000, 900)], deviceProperties=H100))
    assert rows("select severity, code from problems") == codes


def test_traffic_above_the_peak_is_a_problem(load, rows):
    space = Space()
    space.plane("/host:metadata").define(
        "f(4)", 4, **hlo(("x", "parameter", [10**6]), ("c", "copy", [10**6], "x"))
    )
    space.plane("/device:GPU:0", memory_bandwidth=10**12).event(
        "Stream #1", "c", 0, US, hlo_op="c", program_id=4
    )
    load(space.bytes(), NAME)
    assert rows("select code, message like '%800.0% of its peak bandwidth%' from problems") == [
        ("above_peak", True)
    ]


def test_utilization_says_what_part_of_the_time_has_flops(load, rows, db):
    product = launched("aten::mm", "gemm", 1, 10, 1, Input_Dims=[[64, 64]] * 2)
    load(trace([*product, *launched("my::attention", "fmha", 50, 30, 2)], deviceProperties=H100))
    for report in ("utilization", "summary"):
        assert db.report(report).column("flops_known_fraction") == [0.25]
    assert rows("select code, message like '%my::attention%' from problems") == [("partial_flops", True)]


def test_idle_gpus_and_counters_say_nothing_about_the_run(load, rows):
    space = Space()
    for number, name in enumerate(["NVIDIA T4", "NVIDIA T4", "NVIDIA L4"]):
        gpu = space.plane(f"/device:GPU:{number}", gpu_device_name=name)
        gpu.event("_counters_", "power_mw", 0, 0)
    gpu.event("Stream #1", "gemm", 50, 5)
    load(space.bytes(), NAME)
    assert rows(
        "select device_type, devices, busy_fraction, (select count(*) from devices) from run_summaries"
    ) == [("NVIDIA L4", 1, 1, 1)]
    assert rows("select op from op_metrics") == [("gemm",)]


TPU_EVENTS = [
    ("", "XLA Ops", "fusion.1", 0, 50, "convolution fusion"),
    ("", "XLA Ops", "copy-done.2", 50, 10, "copy-done"),
    ("", "XLA Ops", "all-gather.3.call-done", 60, 40, "async-done"),
    *((f" SparseCore {core}", "Sparse Core Ops", "all-gather.3", 30, 70, "all-gather") for core in (0, 1)),
    (" SparseCore 0", "Sparse Core Ops", "gather.4", 0, 20, "gather"),
    (" SparseCore 0", "Sparse Core Steps", "7", 0, 100, ""),
]


def tpu_as_xspace():
    space = Space()
    planes = {core: space.plane(f"/device:TPU:0{core}") for core, *_ in TPU_EVENTS}
    for core, line, name, start, duration, category in TPU_EVENTS:
        planes[core].define(name, hlo_category=category)
        planes[core].event(line, name, start * US, duration * US)
    return {NAME: space.bytes()}


def tpu_as_json():
    events = [
        span(name, start, duration, "", line, f"/device:TPU:0{core}") | {"args": {"hlo_category": category}}
        for core, line, name, start, duration, category in TPU_EVENTS
    ]
    return {"host0.trace.json": json.dumps({"traceEvents": events})}


@pytest.mark.parametrize("files", [tpu_as_xspace, tpu_as_json])
def test_sparse_cores_are_no_devices_and_waits_are_no_compute(load, rows, files):
    load(files())
    assert rows(
        "select device, busy_ps, compute_ps, communication_ps, exposed_communication_ps from utilization"
    ) == [("TPU:0", 100 * US, 50 * US, 70 * US, 50 * US)]
    assert rows("select sum(self_time_ps) from op_metrics") == [(100 * US,)]
    assert rows("select collective, duration_ps from collectives") == [("all_gather", 40 * US)]
    assert rows(
        "select count(*), (select count(*) from steps) from events where track like 'SparseCore%'"
    ) == [(4, 0)]


def test_an_op_profiles_offloaded_ops_take_no_time_from_the_tensor_core(load, rows):
    def op(name, category, time, *children):
        return {
            "name": name,
            "xla": {"category": category},
            "metrics": {"rawTime": time},
            "children": children,
        }

    ops = [
        op("fusion.1", "fusion", 90),
        op("gather.call-start", "async-start", 10, op("gather", "gather", 7)),
    ]
    load(
        json.dumps({"byCategory": {"name": "by_category", "metrics": {"rawTime": 100}, "children": ops}}),
        "p.json",
    )
    assert rows("select op, total_time_ps, self_time_ps from op_metrics order by 1") == [
        *(("fusion.1", 90, 90), ("gather", 7, 0), ("gather.call-start", 10, 10))
    ]
    assert rows("select compute_ps from utilization") == [(90,)]


@pytest.mark.parametrize("has_hlo", [True, False])
def test_kernels_in_a_command_buffer_are_their_own_instructions(load, rows, has_hlo):
    space = Space()
    if has_hlo:
        program = hlo(("x", "parameter", [2, 2]), ("gemm_fusion_dot.1", "dot", [2, 2], "x", "x"))
        space.plane("/host:metadata").define("jit_f(4)", 4, **program)
    host, gpu = space.plane("/host:CPU"), space.plane("/device:GPU:0")
    host.event("python", "PjitFunction(f)", 0, 5)
    for number, name in enumerate(["gemm_fusion_dot_1", "gemm_fusion_dot_1", "cublas_7"], 1):
        gpu.event("Stream #1", name, 10 * number, 5, hlo_op="command_buffer.2", program_id=4)
    load(space.bytes(), NAME)
    assert rows("select op, occurrences, layer, flops from op_metrics order by 1") == [
        ("cublas_7", 1, None, None),
        ("gemm_fusion_dot.1", 2, *(("gemm_fusion_dot.1", 32) if has_hlo else (None, None))),
    ]


def test_a_legacy_trace_has_two_sides(load, rows):
    def sides(name, start, duration):
        host = span(name, start, duration, "", 1, "CPU functions")
        device = span(name, 100 + 10 * start, 10 * duration, "", 3, "CUDA functions")
        return [host, *flow("cpu_to_cuda", start, host, device), device]

    load(json.dumps([*sides("AddmmBackward", 1, 8), *sides("mm", 2, 5)]), "trace.json")
    assert rows("select device, op, phase, self_time_ps from op_metrics order by 1, 2") == [
        ("CPU", "AddmmBackward", "backward", 3 * US),
        ("CPU", "mm", "backward", 5 * US),
        ("GPU:3", "AddmmBackward", "backward", 30 * US),
        ("GPU:3", "mm", "backward", 50 * US),
    ]


def test_an_instant_holds_nothing_whatever_its_duration(load, rows):
    instant = span("[memory]", 13, 5000, "cpu_instant_event")
    ops = [annotation("mlp", 10, 30), span("aten::add", 11, 20), span("aten::empty", 12, 2), instant]
    load(trace([*ops, launch(20, 1), kernel("add", 50, 5, 1)]))
    assert rows("select op, layer from op_metrics where side = 'device'") == [("aten::add", "mlp")]


def test_an_ascend_trace_has_a_device_side(load, rows):
    npu, hccl, summary, cann = (77 << 10 | track << 5 | 3 for track in range(4))
    names = {100: "Python", npu: "Ascend Hardware", hccl: "HCCL", summary: "Overlap Analysis", cann: "CANN"}
    call, product = span("aclnnMm", 12, 5), span("MatMulV2", 30, 40, "", 2, npu, Task_Type="AI_CORE")
    transfer = span("hcom_allReduce__586_0_1", 60, 30, "", 0, hccl)
    events = [
        *(named("process", name, pid) for pid, name in names.items()),
        *(named("thread", "Group 5 Communication", hccl), named("thread", "Plane 0", hccl, 1)),
        span("aten::mm", 10, 9, Input_Dims="32,64;\r\n64,16"),
        *(call, product, *flow("async_npu", 1, call, product)),
        span("AscendCL@aclnnMm", 13, 3, "", 1, cann),
        span("MEMCPY_ASYNC", 20, 10, "", 2, npu, Task_Type="PCIE_DMA_SQE"),
        span("EVENT_WAIT", 70, 900, "", 2, npu, Task_Type="EVENT_WAIT_SQE"),
        transfer | {"args": {"count": 100, "data_type": "BFP16"}},
        *(span("Notify_Wait", 61, 20, "", 1, hccl), span("Free", 90, 500, "", 3, summary)),
    ]
    load(json.dumps(events), "node7_4711_20250109154803_ascend_pt/OUT/trace_view.json")
    assert rows("select host, device, span_ps, compute_ps, exposed_communication_ps from utilization") == [
        ("node7_4711", "NPU:3", 70 * US, 40 * US, 20 * US)
    ]
    assert rows("select collective, name, group_name, size_bytes from collectives") == [
        ("all_reduce", "hcom_allReduce", "5", 200)
    ]
    assert rows("select op from op_metrics where kernel = 'MatMulV2'") == [("aten::mm",)]
    assert rows("select sum(self_time_ps) from op_metrics where side = 'host'") == [(9 * US,)]
