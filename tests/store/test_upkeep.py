import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas
import pytest

import profdb
from profdb.store.folder import Folder
from tests.builders import allocation_log
from tests.conftest import COMMAND

TOTAL = "select run, sum(requested_bytes) from allocations group by 1 order by 1"
BOTH = [("001", 1), ("a/b", 2)]


@pytest.fixture
def stored(load, db, tmp_path):
    load(allocation_log({"x": 1}), "outputs.txt", "001", tags={"keep": "me"})
    load(allocation_log({"x": 2}), "outputs.txt", "second")
    db.ingest(tmp_path / "runs" / "second", run="a/b")
    db.remove("second")


def test_vacuum_clears_leftovers_and_lists_damage(stored, db, cli):
    first, second = sorted(db.path.glob("allocations/*/*.parquet"))
    leftover = Path(shutil.copy(first, first.with_name("orphan.parquet")))
    assert cli("vacuum").status == 0 and not leftover.exists()
    first.unlink()
    second.write_bytes(second.read_bytes()[:-20])
    done = cli("vacuum", "-f", "json")
    assert (done.status, {row["run"]: row["fault"] for row in json.loads(done.out)}) == (
        2,
        {"001": "missing", "a/b": "damaged"},
    )
    assert "vacuum" in cli("query", TOTAL).err


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text('{"format_')])
def test_a_lost_manifest_is_rebuilt(stored, db, cli, harm):
    harm(db.path / "manifest")
    assert all("--rebuild" in cli(*words).err for words in (["runs"], ["vacuum"], ["tag", "001", "a=b"]))
    assert cli("vacuum", "--rebuild").status == 0
    assert (db.query(TOTAL).rows, db.runs("001").column("tags")) == (BOTH, [{"keep": "me"}])


def test_a_copy_without_its_private_folder_is_rebuilt_from_its_files(stored, db, cli):
    shutil.rmtree(db.path / "_private")
    os.truncate(db.path / "manifest", 40)
    assert cli("vacuum", "--rebuild").status == 0
    assert db.query(TOTAL).rows == BOTH


def test_a_store_copied_over_another_loses_no_run(stored, db, cli, tmp_path):
    other = profdb.open(tmp_path / "other")
    other.ingest(tmp_path / "runs" / "second")
    shutil.copytree(other.path, db.path, dirs_exist_ok=True)
    files = set(db.path.rglob("*.parquet"))
    assert "--rebuild" in "".join(cli("vacuum")[1:])
    assert set(db.path.rglob("*.parquet")) == files
    cli("vacuum", "--rebuild")
    assert db.query(TOTAL).rows == [*BOTH, ("second", 2)]


def test_remove_frees_space_on_a_full_disk(stored, db, monkeypatch):
    write = Folder.write

    def write_if_there_is_room(*arguments):
        if len(list(db.path.glob("allocations/*/*.parquet"))) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(*arguments)

    monkeypatch.setattr(Folder, "write", write_if_there_is_room)
    db.remove("001")
    assert db.query(TOTAL).rows == BOTH[1:]


def test_a_newer_store_and_a_foreign_folder_are_refused(stored, db, tmp_path):
    (db.path / "manifest").write_text('{"format_version": 99}')
    with pytest.raises(profdb.StoreError, match=r"version 99.*Upgrade"):
        db.runs()
    with pytest.raises(profdb.StoreError, match="not a profdb store"):
        profdb.open(tmp_path / "runs").ingest(tmp_path / "runs" / "001")


def test_a_zipped_store_opens_in_an_odd_folder(stored, db, tmp_path):
    moved = tmp_path / "step=7" / "it's [1]*"
    shutil.unpack_archive(shutil.make_archive(tmp_path / "store", "zip", db.path), moved)
    shutil.rmtree(db.path)
    assert profdb.open(moved).query(TOTAL).rows == BOTH


def test_a_read_only_store_can_be_queried(stored, db):
    for path in (db.path, *db.path.rglob("*")):
        path.chmod(0o555)
    # Root would write all the same.
    start = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0) + [*COMMAND, "--store", db.path]
    read, write = (
        subprocess.run([*start, *words], capture_output=True, text=True)
        for words in (["query", TOTAL, "-f", "csv"], ["remove", "001"])
    )
    assert read.stdout.splitlines()[1:] == ["001,1", "a/b,2"]
    assert (write.returncode, "Permission denied" in write.stderr) == (2, True)


def test_pandas_reads_a_tables_folder(stored, db):
    frame = pandas.read_parquet(db.path / "allocations")
    assert sorted(zip(frame["run"], frame["requested_bytes"], strict=True)) == BOTH


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda path: path.stem
)
def test_a_store_of_each_released_format_opens_whole(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    db, expected = profdb.open(tmp_path / "store"), json.loads((tmp_path / "expected.json").read_text())
    for sql, rows in expected.items():
        assert [list(row) for row in db.query(sql).rows] == rows, sql
    assert len(db.vacuum()) == 0 and db.tag("*", {"still": "writable"})
