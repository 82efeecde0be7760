"""Merged traces beside their parts, dumps that repeat a history, and two processes under one name."""

import json
import pickle

import pytest

from profdb.ingest.read import staging
from tests.builders import US
from tests.builders.kineto import launched, step, trace
from tests.builders.snapshot import MIB, Allocator, frames

DATED = {"baseTimeNanoseconds": 1_775_000_000 * 10**9}
DEVICE_TIME = (
    "select host, sum(self_time_ps) // 1000000 from op_metrics where side = 'device' group by 1 order by 1"
)


@pytest.fixture(params=[10**6, 1], ids=["in memory", "staged"])
def any_size(request, monkeypatch):
    monkeypatch.setattr(staging, "_STAGED_FROM_BYTES", request.param)


def work(rank, process, since=0, has_steps=True):
    events = []
    for number in (1, 2):
        start = since + 1000 * number + rank
        events += [step(number, start, 900) | {"pid": process}] * has_steps
        events += launched("aten::mm", "gemm", start + 1, 100 + rank, number, process, rank)
    return events


def own_file(rank, process, world_size=2, **more):
    return trace(
        work(rank, process, **more), distributedInfo={"rank": rank, "world_size": world_size}, **DATED
    )


@pytest.mark.parametrize("name", ["merged.json", "all/merged.json"])
@pytest.mark.parametrize(("processes", "has_steps"), [((41, 42), True), ((41, 41), True), ((41, 41), False)])
def test_a_merged_trace_beside_the_ranks_own_counts_once(load, rows, name, processes, has_steps):
    files = {f"{rank}.json": own_file(rank, pid, has_steps=has_steps) for rank, pid in enumerate(processes)}
    merged = json.loads(files["0.json"])
    merged["traceEvents"] += json.loads(files["1.json"])["traceEvents"]
    load(files | {name: json.dumps(merged)})
    assert rows(DEVICE_TIME) == [("rank 0", 200), ("rank 1", 202)]
    assert rows("select path from sources where not used") == [(name,)]
    assert rows("select code from problems where severity = 'warning'") == []


def test_a_merged_trace_adds_the_ranks_that_have_no_file(load, rows):
    load({"0.json": own_file(0, 41), "merged.json": trace(work(0, 41) + work(1, 42), **DATED)})
    assert rows(DEVICE_TIME) == [("process 42", 202), ("rank 0", 200)]


@pytest.mark.usefixtures("any_size")
def test_two_servers_that_are_both_rank_0_are_two_devices(load, rows):
    load({"a.json": own_file(0, 41, 1)})
    load({"b.json": own_file(0, 42, 1, since=50)})
    assert rows(DEVICE_TIME) == [("rank 0", 200), ("rank 0 (2)", 200)]
    assert rows("select devices, steps, s.step_time_ps from run_summaries s join runs using (run)") == [
        (2, 2, 1000 * US)
    ]
    assert rows("select count(distinct host) from events") == [(2,)]


def test_two_captures_in_a_row_are_one_device(load, rows):
    load({"a.json": own_file(0, 41, 1), "b.json": own_file(0, 41, 1, since=5000)})
    assert rows(DEVICE_TIME) == [("rank 0", 400)]


def dumps(most_entries=None, has_dates=True):
    """The highest peak is in the first of three rounds."""
    allocator, files = Allocator(), {}
    allocator.alloc(20 * MIB)
    for number, size in enumerate((90, 30, 40), 1):
        for _ in range(5):
            allocator.free(allocator.alloc(size * MIB, number))
        content = pickle.loads(allocator.dump())
        history = content["device_traces"][0][-(most_entries or 0) :]
        content["device_traces"] = [[each if has_dates else each | {"time_us": -(2**63)} for each in history]]
        files[f"iteration_{number}/rank0_snapshot.pickle"] = pickle.dumps(content)
    return files


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("options", [{}, {"has_dates": False}, {"most_entries": 24}])
def test_dumps_that_repeat_a_history_count_it_once(load, rows, options):
    load(dumps(**options))
    assert rows("select count(*) from allocations where source_line <> 'model.py:1'") == [(10,)]
    assert rows("select count(*) from allocations where requested_bytes = 90 * 1024 * 1024") == [(5,)]
    assert rows("select peak_bytes, (select sum(held_bytes) from peak_holders) from run_summaries") == [
        (110 * MIB, 110 * MIB)
    ]


def test_dumps_of_two_processes_both_count(load, rows):
    files = {}
    for name, sizes in (("a", (3, 4)), ("b", (3, 5, 6))):
        allocator = Allocator()
        for size in sizes:
            allocator.alloc(size * MIB)
        files[f"{name}_snapshot.pickle"] = allocator.dump()
    load(files)
    assert rows("select count(*) from allocations") == [(5,)]


@pytest.mark.parametrize(("requests_pool", "is_fragmented"), [((0, 0), False), ((1, 0), True)])
def test_a_graphs_pool_is_no_fragmentation(load, rows, db, requests_pool, is_fragmented):
    allocator = Allocator()
    blocks = [allocator.alloc(40 * MIB) for _ in range(4)]
    for segment in allocator.segments[1:]:
        segment["segment_pool_id"] = (1, 0)
    allocator.free(blocks[2])
    allocator.free(blocks[3])
    allocator.record("oom", size=60 * MIB, device_free=MIB, frames=frames(9), pool_id=requests_pool)
    load(allocator.dump(), "snapshot.pickle")
    assert rows("select is_fragmented, graph_pool_bytes from memory_failures") == [
        (is_fragmented, 0 if is_fragmented else 80 * MIB)
    ]
    assert ("private pools of CUDA graphs" in db.advise("run").column("advice")[0]) != is_fragmented
    assert ("in graph pools" in db.report("oom").column("name")) != is_fragmented
    assert rows("select held_bytes from peak_parts where purpose = 'graph pools'") == [(120 * MIB,)]
