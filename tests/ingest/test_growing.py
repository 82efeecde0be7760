"""A run that has only gained files costs only those, and ends as if it had been read at once."""

import json
import random

import pytest

import profdb
from profdb.ingest.plan import earlier
from profdb.model.schema import TABLES
from profdb.query.views import public_views
from tests.builders import kineto, save
from tests.conftest import slow


def rank_file(rank, ranks=6, steps=3):
    trace = json.loads(kineto.training({"a": 100 + rank, "b": 50}, steps, gpu="H100"))
    return json.dumps({"distributedInfo": {"rank": rank, "world_size": ranks}} | trace)


def content(db):
    numbered = {"events": " exclude (id, parent_id, cause_id)"}
    views = [name for name in TABLES if name in public_views()]
    rows = {
        name: db.query(f"select *{numbered.get(name, '')} from {name} order by all").rows for name in views
    }
    return rows, db.query("select steps, step_time_ps, framework, device_type from runs").rows


def at_once(folder):
    db = profdb.open(folder.with_name("fresh"))
    db.ingest(folder, replace=True)
    return content(db)


@pytest.mark.parametrize("small_rows", [5, *slow(20_000)])
def test_ranks_that_arrive_in_any_order_are_each_read_once(db, tmp_path, monkeypatch, small_rows):
    monkeypatch.setattr(earlier, "SMALL_ROWS", small_rows)
    monkeypatch.setattr("profdb.ingest.combine.assemble.SMALL_ROWS", small_rows)
    run, ranks, details = tmp_path / "run", random.Random(0).sample(range(6), 6), []
    for arriving in (ranks[:3], ranks[3:4], ranks[4:]):
        for rank in arriving:
            save(run / f"rank{rank}.json", rank_file(rank))
        details += [outcome.detail for outcome in db.ingest(run)]
    assert [each.partition(":")[0] for each in details[1:]] == ["read 1 new file", "read 2 new files"]
    assert content(db) == at_once(run)
    assert db.query("select count(*) - count(distinct id), count(*) > 0 from events").rows == [(0, True)]
    assert db.query("from problems where code = 'missing_ranks'").rows == []


def test_a_file_that_was_empty_is_read_when_it_has_been_written(db, tmp_path):
    save(tmp_path / "run" / "rank0.json", rank_file(0, 2))
    save(tmp_path / "run" / "rank1.trace.json", "")
    db.ingest(tmp_path / "run")
    save(tmp_path / "run" / "rank1.trace.json", rank_file(1, 2))
    assert db.ingest(tmp_path / "run")[0].detail.startswith("read 1 new file")
    assert content(db) == at_once(tmp_path / "run")


@pytest.mark.parametrize("mishap", ["changed", *slow("copied", "no events", "lost file")])
def test_stored_rows_that_may_no_longer_hold_are_read_again(db, tmp_path, mishap):
    run = tmp_path / "run"
    for rank in (0, 1):
        save(run / f"rank{rank}.json", rank_file(rank, 2))
    db.ingest(run)
    save(run / "other.json", rank_file(0, 2) if mishap == "copied" else rank_file(2, 3))
    if mishap == "changed":
        save(run / "rank1.json", rank_file(1, 2, steps=4))
    elif mishap == "no events":
        db.remove("run", events_only=True)
    elif mishap == "lost file":
        next(db.path.glob("op_steps/*/*")).unlink()
    assert not db.ingest(run)[0].detail.startswith("read")
    assert content(db) == at_once(run)


def test_a_run_that_is_removed_meanwhile_leaves_no_record_without_files(db, tmp_path, monkeypatch):
    monkeypatch.setattr(earlier, "SMALL_ROWS", 0)
    monkeypatch.setattr("profdb.ingest.combine.assemble.SMALL_ROWS", 0)
    save(tmp_path / "run" / "rank0.json", rank_file(0, 2))
    db.ingest(tmp_path / "run")
    save(tmp_path / "run" / "rank1.json", rank_file(1, 2))

    def remove_once(done, total):
        if done and len(db.runs()):
            db.remove("run")

    with db._store.snapshot(), pytest.raises(profdb.IngestError, match="changed it meanwhile"):
        db.ingest(tmp_path / "run", progress=remove_once)
    assert db.ingest(tmp_path / "run")[0].status == "stored"
