"""What only large input meets: blocks, arguments on disk, shared files and progress."""

import json

import pytest

import profdb
from profdb.model import arrays
from profdb.readers.chrome import trace
from profdb.readers.shared import paging
from profdb.readers.xspace import events
from tests.builders import SAMPLES, kineto, save

TOTALS = [
    "from events order by all",
    "from op_shapes order by all",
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
