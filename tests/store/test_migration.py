"""Stores of format 1, as two releases wrote them from `data_samples`, open whole.

`release/store.tar.xz` is of the first release (0894ed5), and `store-0.1.tar.xz` of version 0.1.0 (5e52c48).
"""

import json
import os
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import quote

import pyarrow.parquet as pq
import pytest

import profdb
from profdb.store import migration
from tests.builders import ROOT, SAMPLES, allocation_log, save
from tests.conftest import COMMAND

FIRST_RELEASE = ROOT / "tests/release/store.tar.xz"
VERSION_0_1 = Path(__file__).with_name("store-0.1.tar.xz")
HIDDEN = "s3cr3t-Value"
FIGURES = "select step_time_ps from runs where run = 'night-09'"
# Its three steps' mean. Format 1 has 31.63 ms, the median of the first two.
NIGHT_09 = [(pytest.approx(38.99e9, rel=1e-3),)]


@pytest.fixture
def old(request, tmp_path):
    shutil.unpack_archive(getattr(request, "param", VERSION_0_1), tmp_path / "old")
    return profdb.open(tmp_path / "old" / "store")


def manifest_of(db):
    return json.loads((db.path / "manifest").read_bytes())


def files_of(db, pattern="*"):
    return {path: path.read_bytes() for path in db.path.rglob(pattern) if path.is_file()}


def as_written(db):
    """Each run's tags and date, and each table's rows, read without profdb."""
    runs, tables = {}, defaultdict(list)
    for run, record in manifest_of(db)["runs"].items():
        tags = record.get("config_tags", {}) | record.get("user_tags", {})
        date = record.get("user_date") or record["summary"]["started_at"]
        runs[run] = {key: value for key, value in tags.items() if value is not None}, date[:19]
        for table, names in record["files"].items():
            for name in names:
                file = pq.ParquetFile(db.path / table / f"run={quote(run, safe='')}" / name)
                tables[table] += [{"run": run, **row} for row in file.read().to_pylist()]
    return runs, tables


def assert_whole(db, runs, tables):
    shown = db.query("select run, tags, strftime(started_at, '%Y-%m-%dT%H:%M:%S') from runs", runs=runs).rows
    assert {run: (tags, date) for run, tags, date in shown} == runs
    for table, rows in tables.items():
        columns = ", ".join(f'"{name}"' for name in rows[0])
        found = db.query(f"select {columns} from stored.{table}", runs=runs).rows
        assert Counter(map(repr, found)) == Counter(repr(tuple(row.values())) for row in rows), table
    assert db.query(FIGURES).rows == NIGHT_09


@pytest.mark.parametrize("old", [FIRST_RELEASE, VERSION_0_1], ids=["0894ed5", "5e52c48"], indirect=True)
def test_a_released_store_is_whole_before_and_after_the_first_write(old, tmp_path):
    written, files, data = as_written(old), files_of(old), files_of(old, "*.parquet")
    assert_whole(old, *written)
    shown = old.query("from runs order by run").rows
    assert files_of(old) == files
    old.ingest(save(tmp_path / "new" / "outputs.txt", allocation_log({"a": 1})).parent)
    assert_whole(old, *written)
    assert old.query("from runs where run <> 'new' order by run").rows == shown
    copies = [json.loads(content) for content in files_of(old, "records/*").values()]
    assert {each["format_version"] for each in (manifest_of(old), *copies)} == {2}
    assert {each["run"]: each["record"] for each in copies} == manifest_of(old)["runs"]
    assert files_of(old, "*.parquet").items() >= data.items() and len(old.vacuum()) == 0


def test_migrated_figures_are_those_of_a_new_ingest(old, db):
    db.ingest(SAMPLES / "jax", run="jax/lr=0.1")
    old.vacuum()
    migrated, new = (manifest_of(each)["runs"]["jax/lr=0.1"]["summary"] for each in (old, db))
    assert migrated["step_time_ps"] == new["step_time_ps"]
    assert migrated.get("warm_up_steps") == new.get("warm_up_steps")


def test_a_read_only_store_shows_migrated_values(old):
    for path in (old.path, *old.path.rglob("*")):
        path.chmod(0o555)
    # Root would write all the same.
    start = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    words = [*start, *COMMAND, "--store", old.path, "query", FIGURES, "-f", "csv"]
    assert [(int(subprocess.check_output(words).split()[1]),)] == NIGHT_09


def test_only_the_runs_in_use_are_migrated(old, monkeypatch):
    read = []
    monkeypatch.setattr(
        migration.parquet, "read", lambda path: read.append(path) or pq.ParquetFile(path).read()
    )
    old.runs("night-09")
    assert [path.parent.name for path in read] == ["run=night-09"]


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_bytes(b"PAR1")], ids=["gone", "damaged"]
)
def test_a_run_without_its_steps_has_no_step_time_and_can_be_removed(old, harm):
    harm(next(old.path.glob("steps/run=night-09/*")))
    assert old.query(FIGURES).rows == [(None,)]
    assert old.remove("night-09") and len(old.vacuum()) == 0


def test_old_secrets_are_never_shown_and_go_with_the_first_write(old):
    for path in (old.path / "manifest", *old.path.glob("_private/records/*")):
        path.write_text(
            path.read_text().replace('"config_tags":{', f'"config_tags":{{"hf_token":"{HIDDEN}",')
        )
    assert HIDDEN in (old.path / "manifest").read_text() and HIDDEN not in str(old.runs().rows)
    old.tag("xla-dump", {"any": "write"})
    assert not any(HIDDEN.encode() in content for content in files_of(old).values())
    assert "ffn_widths" in old.runs("night-09").column("tags")[0]


@pytest.fixture
def widths_are_secret(monkeypatch):
    """As if version 0.1 had missed a secret, which then lies in the footers of its files too."""
    monkeypatch.setattr(migration, "is_secret", lambda key, value: key == "ffn_widths")


def test_merging_migrates_and_leaves_the_other_store_alone(old, db, widths_are_secret):
    files = files_of(old)
    db.merge(old.path)
    assert db.query(FIGURES).rows == NIGHT_09 and len(db.runs()) == len(old.runs())
    assert not any(b"ffn_widths" in content for content in files_of(db).values())
    assert files_of(old) == files


@pytest.mark.parametrize("lost", ["nothing", "manifest", "end", "copies too", "name"])
def test_rebuilding_migrates(old, widths_are_secret, lost, tmp_path):
    runs, run = set(manifest_of(old)["runs"]), "night-09"
    if lost == "end":
        os.truncate(old.path / "manifest", (old.path / "manifest").stat().st_size - 100)
    if lost in ("manifest", "copies too"):
        (old.path / "manifest").unlink()
    if lost == "copies too":
        shutil.rmtree(old.path / "_private")
    if lost == "name":
        profdb.open(tmp_path / "other").ingest(SAMPLES / "allocation-log", run=run)
        shutil.copytree(tmp_path / "other", old.path, dirs_exist_ok=True)
        run = "recovered-night-09"
    assert len(old.vacuum(rebuild=True)) == 0
    saved = manifest_of(old)
    assert saved["format_version"] == 2 and set(saved["runs"]) == runs | {run}
    assert [(saved["runs"][run]["summary"]["step_time_ps"],)] == NIGHT_09
    assert "ffn_widths" not in str(saved) and "tiny-lm" in str(saved)
