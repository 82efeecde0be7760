"""Several files of one capture count once, and each keeps what only it holds."""

import gzip
import json
import random

import pytest

import profdb
from profdb.ingest.read import staging
from profdb.model.schema import TABLES
from tests.builders import SAMPLES, US, allocation_log, kineto, snapshot, xspace
from tests.conftest import slow

PEAKS = "select host, device, peak_bytes from memory_peaks order by all"
XSPACE = xspace.tpu_steps({"fusion.1": ("jit(f)/dense/dot_general", 30 * US)})
EXPORT = gzip.compress(
    json.dumps(
        {
            "traceEvents": [
                kineto.named("process", "/device:TPU:0", 1),
                kineto.named("thread", "XLA Ops", 1, 1),
                *(kineto.span("fusion.1", 30 * step, 30, "", 1, 1) for step in range(3)),
            ]
        }
    ).encode()
)


def trace_of(rank, device, size=512):
    allocation = kineto.memory(2, size, 1, size)
    allocation["args"]["Device Id"] = device
    events = [*kineto.launched("aten::mm", "gemm", 1, 10 + rank, 1, device=device), allocation]
    return kineto.trace(events, distributedInfo={"rank": rank, "world_size": 2})


def dumped(size):
    allocator = snapshot.Allocator()
    allocator.alloc(size)
    return allocator.dump()


def stored_rows(db, run):
    tables = TABLES.keys() - {"sources", "problems", "devices", "environment"}
    return {name: db.query(f"select count(*) from stored.{name}", runs=run).rows[0][0] for name in tables}


@pytest.fixture(params=["in memory", "staged"])
def any_size(request, monkeypatch):
    if request.param == "staged":
        monkeypatch.setattr(staging, "_STAGED_FROM_BYTES", 0)


@pytest.mark.parametrize(("name", "second_device"), [("memory.pickle", 1), ("rank0.pickle", 0)])
def test_a_snapshot_replaces_only_its_own_ranks_memory(load, rows, any_size, name, second_device):
    load({"a.json": trace_of(0, 0), "b.json": trace_of(1, second_device, 1024), name: dumped(4096)})
    assert sorted(row[1:] for row in rows(PEAKS)) == sorted([("GPU:0", 4096), (f"GPU:{second_device}", 1024)])
    assert rows("select sum(allocated_bytes) from allocations") == [(4096 + 1024,)]
    assert rows("select sum(self_time_ps) from op_metrics where side = 'device'") == [(21 * US,)]


def test_a_snapshot_that_could_be_any_ranks_counts_nothing_twice_and_says_so(load, rows):
    load({"a.json": trace_of(0, 0), "b.json": trace_of(1, 0, 1024), "memory.pickle": dumped(4096)})
    assert sorted(row[2] for row in rows(PEAKS)) == [512, 1024]
    assert ("memory.pickle",) in rows("select path from problems where code = 'unknown_host'")


def test_a_table_that_only_a_poorer_file_holds_stays(load, rows):
    load({"vm.xplane.pb": XSPACE, "outputs.txt": allocation_log({"dense/MatMul": 100})}, run="both")
    assert rows("select requested_bytes from allocations where run = 'both'") == [(100,)]
    assert rows("select sum(self_time_ps) from op_metrics where run = 'both'") == [(90 * US,)]


def test_a_whole_xspace_hides_its_export(load, rows):
    load({"host0.xplane.pb": XSPACE, "host0.trace.json.gz": EXPORT, "perfetto_trace.json.gz": EXPORT})
    assert rows("select path from sources where used") == [("host0.xplane.pb",)]


@pytest.mark.parametrize("kept_bytes", [0, len(XSPACE) // 2])
def test_the_export_stands_in_for_a_cut_xspace(load, rows, kept_bytes):
    files = {"host0.trace.json.gz": EXPORT, "perfetto_trace.json.gz": EXPORT}
    with pytest.raises(profdb.IngestError, match=r"host0\.xplane\.pb is (cut|empty)"):
        load(files | {"host0.xplane.pb": XSPACE[:kept_bytes]})
    assert rows("select op, self_time_ps from op_metrics where side = 'device'") == [("fusion.1", 90 * US)]
    assert rows("select path from sources where used") == [("host0.trace.json.gz",)]


@pytest.mark.parametrize("copy", ["w.json.gz", *slow("backup/w.json")])
def test_a_copy_adds_no_row_to_any_table(load, db, any_size, copy):
    trace = kineto.training({"a": 100, "b": 50}, gpu="T4", reduce=20)
    load({"w.json": trace}, run="once")
    load({"w.json": trace, copy: gzip.compress(trace.encode())}, run="twice")
    assert stored_rows(db, "twice") == stored_rows(db, "once")


def test_a_half_unpacked_file_gives_way_to_the_packed_one(load, db):
    trace = kineto.training({"a": 100, "b": 50}, gpu="T4")
    load({"w.json": trace}, run="once")
    load({"w.json": trace[: len(trace) // 2], "w.json.gz": gzip.compress(trace.encode())}, run="twice")
    assert stored_rows(db, "twice") == stored_rows(db, "once")


@pytest.mark.parametrize("seed", range(4))
def test_ranks_add_up_and_event_ids_differ_however_they_are_filed(load, db, rows, tmp_path, seed):
    chance, files = random.Random(seed), {}
    for rank in range(4):
        events = kineto.launched("aten::mm", "gemm", 1, 10 + rank, 1, device=rank % 2)
        path = chance.choice(["all.json", f"{rank}.json", f"node{rank // 2}/{rank}.json"])
        files[path] = files.get(path, "") + kineto.trace(events, distributedInfo={"rank": rank})
    load(files)
    assert rows("select sum(self_time_ps) from op_metrics where side = 'device'") == [(46 * US,)]
    assert rows("select count(*), count(distinct id) from events") == [(12, 12)]
    links = "select count(*) from events e join events p on p.id = e.parent_id and p.host = e.host"
    assert rows(links) == [(4,)]


@pytest.mark.parametrize("padding", [0, 100_000])
@pytest.mark.parametrize("order", [1, -1])
def test_a_log_with_two_kinds_of_report_yields_both(load, rows, padding, order):
    report = sorted((SAMPLES / "tfprof").iterdir())[0].read_text()
    load(report, "tfprof.txt", "alone")
    reports = [allocation_log({"dense/MatMul": 100}), report][::order]
    load(("INFO loss = 0.25\n" * (padding // 17) + "\n").join(["", *reports, ""]), "train.log", "both")
    assert rows("select requested_bytes from allocations where run = 'both'") == [(100,)]
    alone, both = rows("select sum(self_time_ps) from op_metrics group by run order by run")
    assert both == alone != (None,)
