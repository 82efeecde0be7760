"""What only large input meets: blocks, arguments on disk, shared files and progress."""

import json
import random

import numpy as np
import pytest

import profdb
from profdb.io import paging
from profdb.io.source import Source
from profdb.model import arrays
from profdb.readers.chrome import blocks, trace
from profdb.readers.xspace import batches, events
from tests.builders import SAMPLES, kineto, save
from tests.builders.xspace import Space

TOTALS = [
    "from events order by all",
    "from op_shapes order by all",
    "from op_steps order by all",
    "from idle_steps order by all",
    "from step_breakdown order by all",
    "select host, step, side, activity, op, layer, sum(duration_ps) from critical_path group by all order by all",
]


@pytest.mark.parametrize("path", ["formats/jax", "formats/synthetic-gpus", "history/night-01"])
def test_a_huge_timelines_way_gives_the_same_rows(db, samples, monkeypatch, path):
    monkeypatch.setattr(arrays, "BLOCK", 37 if "history" in path else 3)
    monkeypatch.setattr(paging, "LONG", 20)
    monkeypatch.setattr(trace, "_BATCHES_IN_MEMORY", 0)
    monkeypatch.setattr(events, "_SPILLED_FROM_BYTES", 0)
    (outcome,) = db.ingest(SAMPLES.parent / path, jobs=1)
    for sql in TOTALS:
        assert db.query(sql).rows == samples.query(sql, runs=outcome.run).rows != []


def awkward_traces(chance):
    """Two traces in one file, with arguments that look like events, spans in two halves, damage and a cut."""
    whole = json.loads(kineto.training({"a": 100, "b": 50}, steps=6, gpu="H100"))
    for event in whole["traceEvents"]:
        if event["ph"] == "X" and chance.random() < 0.2:
            event["args"] = event.get("args", {}) | {"inner": [{"name": "x"}, {"name": "y"}, {"name": "z"}]}
    first = next(event for event in whole["traceEvents"] if event["ph"] == "X")
    half = {"name": "halves", "pid": first["pid"], "tid": "other"}
    whole["traceEvents"].insert(9, half | {"ph": "B", "ts": first["ts"]})
    whole["traceEvents"].append(half | {"ph": "E", "ts": first["ts"] + 7})
    text = json.dumps(whole, indent=1)
    return text.replace('"aten::mm"', '"aten::"mm""', 1) + text[: len(text) * 2 // 3]


@pytest.mark.parametrize(("seed", "jobs"), [(0, 1), (1, 1), (2, 1), (3, 2)])
def test_a_trace_in_many_blocks_and_processes_gives_the_same_rows(load, db, monkeypatch, seed, jobs):
    chance = random.Random(seed)
    text = awkward_traces(chance)

    def stored():
        load(text, "w.json", replace=True, jobs=jobs)
        return [db.query(sql).rows for sql in (*TOTALS, "from problems order by all")]

    def small_blocks(source):
        rest = text
        while rest:
            length = chance.randrange(50, 2000)
            yield rest[:length]
            rest = rest[length:]

    in_one_block = stored()
    monkeypatch.setattr(Source, "text_blocks", small_blocks)
    monkeypatch.setattr(blocks, "_PROCESSES_PAY_FROM_BYTES", 0)
    assert stored() == in_one_block and all(in_one_block)


def threads_with_marks(seed):
    """Ops, linked work and instants, which tie and overlap. The last thread is out of order."""
    chance, space = random.Random(seed), Space()
    host = space.plane("/host:CPU")
    for thread in ("python", "pool", "shuffled"):
        starts = [chance.randrange(1000) for _ in range(150)]
        listed = [(start, "mark", 0, {}) for start in starts[:100]]
        listed += [(start, "dense/MatMul:MatMul", chance.randrange(12), {}) for start in starts[100:140]]
        link = "_p" if thread == "python" else "_c"
        listed += [(start, "task", 90, {link: n, f"{link}t": 1}) for n, start in enumerate(starts[140:])]
        if thread == "python":
            listed += [(200 * step, "train", 180, {"step_num": step}) for step in range(5)]
        chance.shuffle(listed) if thread == "shuffled" else listed.sort(key=lambda event: event[0])
        for start, name, duration, stats in listed:
            host.event(thread, name, start, duration, **stats)
    return space.bytes()


@pytest.mark.parametrize("seed", range(3))
def test_instants_that_skip_the_rollup_are_listed_like_other_events(load, db, monkeypatch, seed):
    def stored():
        load(threads_with_marks(seed), "host0.xplane.pb", replace=True)
        return [db.query(sql).rows for sql in TOTALS]

    monkeypatch.setattr(batches, "_BATCH_EVENTS", 47)
    set_aside = stored()
    monkeypatch.setattr(events, "is_instant", lambda batch, *_: np.zeros(len(batch.track), bool))
    assert set_aside == stored() and all(set_aside)


@pytest.mark.parametrize("steps", [5, 80])
def test_small_ranks_share_one_file_for_each_table(load, db, rows, steps):
    whole = json.loads(kineto.training({"a": 100}, steps, gpu="H100"))
    jobs = ({"distributedInfo": {"rank": rank, "world_size": 17}} for rank in range(17))
    load({f"{rank}.json": json.dumps(job | whole) for rank, job in enumerate(jobs)})
    assert {len(list(table.iterdir())) for table in db.path.glob("*/run=run")} == {1}
    kernels = (
        "select count(distinct host), count(args ->> 'correlation') from events where name = 'mm_kernel'"
    )
    assert rows(kernels) == [(17, 17 * steps)]


def test_progress_moves_within_a_file(tmp_path):
    path, seen = save(tmp_path / "w.json", kineto.training({"a": 100}, steps=400)), []
    profdb.open(tmp_path / "store").ingest(path, progress=lambda done, total: seen.append(done / total))
    assert seen == sorted(seen) and (seen[0], seen[-1]) == (0, 1) and len(set(seen)) > 4


def test_an_xspace_that_is_mostly_names_is_not_searched_like_a_log(load, db):
    space = Space()
    space.plane("/host:CPU").event(
        "python", "long name " * 10_000 + "\nSrcNode conv 1\nOutput 0 8 8 cpu 1\n", 0, 5
    )
    load(space.bytes(), "host0.xplane.pb")
    assert db.query("select format from sources").column("format") == ["xspace"]


def test_a_long_allocation_log_is_joined_across_its_blocks(load, db):
    nodes = [f"SrcNode op_{n % 7} 9\n" + f"Output 0 {n} {n} GPU_0_bfc\n" * 9 for n in range(40_000)]
    load("".join(nodes), "gpu_0_outputs.txt")
    wrong = "select count(*), count(*) filter (op <> 'op_' || requested_bytes % 7) from allocations"
    assert db.query(wrong).rows == [(360_000, 0)]
    nodes[-2] = nodes[-2].replace("Output 0 3", "Output 0 x", 1)
    with pytest.raises(profdb.IngestError, match=r"399,?982"):
        load("".join(nodes), "gpu_0_outputs.txt", run="damaged")
