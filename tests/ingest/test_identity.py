"""A run is known by its content and by what read it."""

import os
import shutil

import pytest

import profdb
from profdb import readers
from tests.builders import allocation_log, kineto, save

LOG = allocation_log({"a/x": 100})
TRACE = kineto.training({"a": 100})


def test_a_moved_checkout_is_unchanged(load, db, rows, tmp_path):
    load(LOG, "outputs.txt", tags={"keep": "me"})
    before, files = rows("select * exclude (paths) from runs"), set(db.path.rglob("*.parquet"))
    moved = save(tmp_path / "workspace-2" / "run" / "outputs.txt", LOG)
    os.utime(moved, (1_600_000_000, 1_600_000_000))
    shutil.rmtree(tmp_path / "runs")
    assert db.ingest(moved.parent)[0].status == "unchanged"
    assert (rows("select * exclude (paths) from runs"), set(db.path.rglob("*.parquet"))) == (before, files)
    assert rows("select paths from runs") == [([str(moved.parent)],)]


def test_a_moved_run_may_grow_but_not_shrink(load, db, rows, tmp_path):
    load({"gpu_0_outputs.txt": LOG, "gpu_1_outputs.txt": allocation_log({"b": 20})})
    moved = save(tmp_path / "elsewhere" / "run" / "gpu_0_outputs.txt", LOG).parent
    with pytest.raises(profdb.IngestError, match="name is taken"):
        db.ingest(moved)
    save(moved / "gpu_1_outputs.txt", allocation_log({"b": 20}))
    save(moved / "gpu_2_outputs.txt", allocation_log({"c": 3}))
    assert db.ingest(moved)[0].status == "replaced"
    assert rows("select sum(requested_bytes) from allocations") == [(123,)]


def test_newer_readers_read_a_run_again_and_say_so(load, cli, db, rows, tmp_path, monkeypatch):
    load(TRACE, run="kept", tags={"keep": "me"}, date="2020-01-01")
    load(TRACE, run="slim")
    db.remove("slim", events_only=True)
    state = "select tags, started_at, run in (select run from events) from runs order by run"
    before = rows(state)
    monkeypatch.setattr(readers, "VERSION", readers.VERSION + 1)
    assert cli("ingest", tmp_path / "runs" / "*").out.count("replaced (read again by newer readers") == 2
    assert rows(state) == before
    assert cli("ingest", tmp_path / "runs" / "*").out == "kept: unchanged\nslim: unchanged\n"
    monkeypatch.setattr(readers, "VERSION", readers.VERSION - 1)
    assert cli("ingest", tmp_path / "runs" / "*").out == "kept: unchanged\nslim: unchanged\n"


def test_a_new_plug_in_reads_a_run_again(load, monkeypatch):
    load(LOG, "outputs.txt")
    monkeypatch.setattr(readers, "plug_in_versions", lambda: ["op-times 1.0"])
    assert [load({}).status for _ in range(2)] == ["replaced", "unchanged"]
