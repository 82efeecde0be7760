"""Memory in traces and XSpaces, and what a peak means."""

import pytest

from tests.builders import US, kineto
from tests.builders.xspace import Space


def test_a_trace_says_where_memory_ran_out(load, rows):
    failure = kineto.memory(5, 3 * 10**9, None, 7 * 10**9) | {"name": "[OutOfMemory]"}
    failure["args"]["Total Reserved"] = 11 * 10**9
    around = [
        kineto.annotation("decoder", 1, 9),
        kineto.span("aten::mm", 4, 2),
        kineto.span("aten::add", 4, 2, thread=2),
    ]
    load(kineto.trace([*around, kineto.span("aten::relu", 2, 1), failure]))
    [(message,)] = rows("select message from problems where code = 'out_of_memory'")
    assert (
        "on GPU:0 in decoder > aten::mm when it asked for 3.00 GB. It had 7.00 GB in use and 4.00 GB cached."
        in message
    )
    assert rows("from allocations") == []


@pytest.mark.parametrize(
    ("kind", "first", "second", "devices"),
    [
        ("TPU", {"device_ordinal": 0}, {"device_ordinal": 1}, ["TPU:0", "TPU:1"]),
        ("TPU", {"index_on_host": 2}, {"index_on_host": 3}, ["TPU:2", "TPU:3"]),
        ("GPU", {"device_ordinal": 0}, {"device_ordinal": 1}, ["GPU:0", "GPU:1"]),
        ("GPU", *({"allocator_name": "pool", "device_ordinal": at} for at in (0, 1)), ["GPU:0", "GPU:1"]),
        ("GPU", {"allocator_name": "gpu_async_0"}, {"allocator_name": "gpu_async_1"}, ["GPU:0", "GPU:1"]),
        ("GPU", {"allocator_name": "GPU_collective_1_bfc"}, {"allocator_name": "mklcpu"}, ["GPU:1", "CPU"]),
        (
            "GPU",
            {"allocator_name": " PU_1_bfc"},
            {"allocator_name": "gpu_host_bfc", "device_ordinal": 0},
            ["GPU:1", "CPU"],
        ),
    ],
)
def test_each_device_has_its_own_allocator(load, rows, kind, first, second, devices):
    space = Space()
    space.plane(f"/device:{kind}:0").event("XLA Ops" if kind == "TPU" else "Stream #1", "work", 0, US)
    host = space.plane("/host:CPU")
    for size, owner in enumerate((first, second), 1):
        host.event(
            "main", "MemoryAllocation", size, 0, addr=64, allocation_bytes=size, bytes_allocated=size, **owner
        )
    load(space.bytes(), "host.xplane.pb")
    assert rows("select device, peak_bytes from memory_peaks order by 2") == list(
        zip(devices, (1, 2), strict=True)
    )


@pytest.mark.parametrize(
    ("size", "total", "says"),
    [(10**6, 10**9, "older than the capture"), (512, 512, "hardly used"), (10**8, 10**9, None)],
)
def test_a_peak_that_says_little_is_explained_once(load, db, size, total, says):
    load(kineto.trace([kineto.span("aten::mm", 1, 9), kineto.memory(2, size, 1, total)]))
    note, *others = db.report("memory-peak").column("note")
    assert (says in note if says else note is None) and not any(others)


def test_ranks_in_one_file_each_hold_their_own_peak(load, rows):
    def rank(number):
        events = [kineto.span("aten::mm", 1, 9), kineto.memory(2, 512 << number, 1, 512 << number)]
        return kineto.trace(events, distributedInfo={"rank": number, "world_size": 2})

    load(rank(0) + rank(1))
    assert rows("select host, held_bytes from peak_holders order by 1") == [("rank 0", 512), ("rank 1", 1024)]


def test_a_few_bytes_on_the_host_are_not_the_peak_of_a_gpu_run(load, rows):
    scalar = kineto.memory(2, 16, 1, 16)
    scalar["args"]["Device Type"] = 0
    events = [kineto.span("aten::mm", 1, 9), scalar]
    load(kineto.trace(events), run="cpu")
    load(kineto.trace([*events, kineto.launch(3, 1), kineto.kernel("gemm", 5, 9, 1)]), run="gpu")
    assert rows("select run, peak_bytes from run_summaries order by 1") == [("cpu", 16), ("gpu", None)]
    assert rows("select peak_bytes, note like '%CPU tensors%' from memory_peaks") == [(16, True)] * 2


def test_a_trace_with_one_size_for_a_block_claims_no_waste(load, db):
    load(kineto.trace([kineto.span("aten::mm", 1, 9), kineto.memory(2, 512, 1, 512)]))
    assert db.report("allocator-waste").rows == []
