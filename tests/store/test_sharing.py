"""Merging stores, a team's own reports, and a first run without a baseline."""

import json

import pytest

import profdb
from tests.builders import allocation_log, kineto, save

BYTES = "select run, requested_bytes, tags from allocations join runs using (run) order by run"


@pytest.fixture
def other(tmp_path):
    other = profdb.open(tmp_path / "other")
    for run, size in {"same": 1, "clash": 2, "new": 3}.items():
        other.ingest(
            save(tmp_path / run / "outputs.txt", allocation_log({"a": size})).parent, tags={"by": "them"}
        )
    return other


def test_merge_copies_what_is_new_and_reports_clashes(cli, load, rows, other):
    for run, size in {"same": 1, "clash": 20}.items():
        load(allocation_log({"a": size}), "outputs.txt", run=run)
    done = cli("merge", other.path)
    assert (done.status, done.out) == (
        2,
        "same: unchanged\nnew: stored\n",
    ) and "Run clash was not stored" in done.err
    assert rows(BYTES) == [("clash", 20, {}), ("new", 3, {"by": "them"}), ("same", 1, {})]
    assert cli("merge", other.path, "--run", "clash", "--prefix", "their-").out == "their-clash: stored\n"
    assert cli("merge", other.path, "--run", "clash", "--replace").out == "clash: replaced\n"
    assert [size for _, size, _ in rows(BYTES)] == [2, 3, 1, 2] and cli("vacuum").status == 0


def test_merged_runs_keep_unknown_fields_and_survive_a_lost_manifest(db, rows, other):
    manifest = json.loads((other.path / "manifest").read_bytes())
    manifest["runs"]["new"]["later"] = 1
    save(other.path / "manifest", json.dumps(manifest))
    db.merge(other.path, prefix="x-")
    assert json.loads((db.path / "manifest").read_bytes())["runs"]["x-new"]["later"] == 1
    before = rows(BYTES)
    for path in (db.path / "manifest", *db.path.glob("_private/records/*")):
        path.unlink()
    assert len(db.vacuum(rebuild=True)) == 0 and rows(BYTES) == before


def test_merge_leaves_a_damaged_run_behind(cli, db, other, tmp_path):
    next(other.path.glob("allocations/run=new/*")).write_bytes(b"PAR1")
    assert "missing or damaged" in cli("merge", other.path).err
    assert sorted(db.runs().column("run")) == ["clash", "same"]
    assert (
        "is this store" in cli("merge", db.path).err and "no store" in cli("merge", tmp_path / "absent").err
    )


def test_a_teams_reports_are_listed_and_run_by_name(cli, db, load):
    report = "-- Our largest.\n-- option least = 0: Bytes.\n"
    report += "select op from allocations where requested_bytes > {{ least }}"
    for name in ("largest", "summary"):
        save(db.path / "queries" / f"{name}.sql", report)
    load(allocation_log({"a": 1, "b": 9}), "outputs.txt")
    assert ("largest", "--least", "Our largest.", "store") in db.report().rows
    assert cli("report", "largest", "--least", 5, "-f", "csv").out.split() == ["op", "b"]
    assert db.report("summary").columns == ["op"]
    assert "--least" in cli("report", "largest", "--help").out and "'largest'" in cli("report", "largst").err


@pytest.mark.parametrize("choice", [["--baseline", "main-*"], ["--tag", "branch=main", "--last", "5"]])
def test_check_can_pass_until_there_is_a_baseline(cli, load, choice):
    load(kineto.training({"a": 1000, "b": 1000, "c": 3000}), run="new", date="2026-02-01")
    words = ["check", "new", *choice, "--allow-no-baseline"]
    assert cli(*words[:-1]).status == 2 and cli("check", "absent", *words[2:]).status == 2
    assert cli(*words).status == 0 and "no baseline yet" in cli(*words).err
    assert cli(*words, "--budget", "step_time=1ms").status == 1
    load(
        kineto.training(dict.fromkeys("abc", 1000)), run="main-1", tags={"branch": "main"}, date="2026-01-01"
    )
    assert cli(*words).status == 1


def test_a_url_is_never_a_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert profdb.open("s3://bucket/team/").path == "s3://bucket/team"
    assert "cannot be a store" in cli("runs", "--store", "https://example.org/store").err
