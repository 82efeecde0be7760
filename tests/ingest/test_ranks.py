"""Missing ranks are said to be missing, and those present share one clock."""

import pytest

from tests.builders import US, kineto, save, xspace

MISSING = "select message from problems where code = 'missing_ranks' and severity = 'warning'"
BASE_NS = 1_700_000_000 * 10**9


def rank_trace(rank, size=None, start=100, base_ns=BASE_NS):
    """Every rank's all-reduce ends 1000 after `BASE_NS`, plus whole seconds that `start` holds."""
    end = start // 10**6 * 10**6 + 1000 - (base_ns - BASE_NS) // 1000
    events = [
        kineto.step(1, start, end - start),
        *kineto.launched("nccl:all_reduce", "ncclKernel_AllReduce", end - 60, 50, 1, device=rank),
    ]
    job = {"rank": rank} | ({"world_size": size} if size else {})
    return kineto.trace(events, distributedInfo=job, baseTimeNanoseconds=base_ns)


def missing_count(db):
    with db._store.snapshot() as stored:
        return stored["run"].summary.missing_ranks


def test_ranks_are_counted_against_the_jobs_size(load, db, rows):
    load({f"rank{rank}.json": rank_trace(rank, 8) for rank in (0, 1, 5)})
    assert "job of 8 ranks, and the run has 3 of them. It lacks ranks 2 to 4, 6 to 7" in rows(MISSING)[0][0]
    assert missing_count(db) == 5
    load({f"late/rank{rank}.json": rank_trace(rank, 8) for rank in (2, 3, 4, 6, 7)})
    assert (rows(MISSING), missing_count(db)) == ([], 0)


@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.parametrize("name", ["rank2.json", "rank2.pt.trace.json"])
@pytest.mark.parametrize("lose", [lambda path: save(path, ""), lambda path: path.symlink_to("/gone/away")])
def test_an_empty_file_or_a_dangling_link_is_a_missing_rank(load, db, rows, tmp_path, size, name, lose):
    files = {name.replace("2", str(rank)): rank_trace(rank, size) for rank in (0, 1)}
    (tmp_path / "runs" / "run").mkdir(parents=True)
    lose(tmp_path / "runs" / "run" / name)
    load(files | {"notes.txt": ""})
    assert (len(rows(MISSING)), missing_count(db)) == (1, 1)
    assert rows("select distinct path from problems where code <> 'missing_ranks'") == [(name,)]


def test_ranks_share_a_clock_whatever_their_bases(load, rows):
    load({"a.json": rank_trace(0), "b.json": rank_trace(1, start=250, base_ns=BASE_NS + 50_000)})
    assert rows("select host, offset_ps from clocks") == [("rank 1", 200 * US)]
    assert rows("select distinct start_ps + duration_ps from collectives") == [(900 * US,)]
    assert rows("select min(start_ps) from events group by host order by host") == [(0,), (200 * US,)]


def test_each_capture_of_a_job_starts_from_zero(load, rows):
    later = 60 * 10**6
    starts = {"a0": 100, "a1": 300, "b0": later + 150, "b1": later + 100}
    load({f"{name}.json": rank_trace(int(name[1]), start=start) for name, start in starts.items()})
    assert rows("select source, offset_ps from clocks order by 1") == [
        ("a1.json", 200 * US),
        ("b0.json", 50 * US),
    ]


def test_the_hosts_of_an_xspace_job_share_a_clock(load, rows):
    files = {}
    for number in range(2):
        space = xspace.Space(f"host{number}")
        space.plane("/host:CPU").event("main", "work", 0, 900 * US)
        start_ns = BASE_NS + 7000 * number
        space.plane("Task Environment", profile_start_time=start_ns, profile_stop_time=start_ns + 10**6)
        files[f"host{number}.xplane.pb"] = space.bytes()
    load(files)
    assert rows("select host, start_ps from events order by 1") == [("host0", 0), ("host1", 7 * US)]
