"""Nodes that share a folder, where a lock holds only within its node."""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import profdb
from profdb.store import owners, state
from profdb.store.backend import GRACE_SECONDS
from profdb.store.folder import Folder
from tests.builders import allocation_log, save

TOTAL = "select run, sum(requested_bytes) from allocations group by 1 order by 1"


@pytest.fixture(autouse=True)
def stored(load, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    load(allocation_log({"a": 1}), "outputs.txt")


@contextmanager
def on_another_node():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owners, "_this_node", lambda: "0123")
        yield patch


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("replace", [("other", 2), ("run", 2)]),
        pytest.param("remove", [("other", 2)], marks=pytest.mark.slow),
        pytest.param("vacuum", [("other", 2), ("run", 2)], marks=pytest.mark.slow),
    ],
)
def test_another_node_commits_and_cleans_up_at_every_step(db, tmp_path, action, expected):
    changed = save(tmp_path / "runs" / "run" / "outputs.txt", allocation_log({"a": 2})).parent
    script = Path(__file__).with_name("interleave.py")
    subprocess.run([sys.executable, script, db.path, action, changed], check=True)
    copies = [profdb.open(path) for path in tmp_path.glob("store-*")]
    assert len(copies) > 10
    for copy in copies:
        assert copy.query(TOTAL).rows == expected and len(copy.vacuum()) == 0
        assert len(list(copy.path.rglob("*.parquet"))) == 2 * len(expected)


def test_what_a_dead_node_left_goes_after_a_day(db, load):
    def die(*_):
        raise SystemExit

    with on_another_node() as patch, pytest.raises(SystemExit):
        patch.setattr(Folder, "swap_manifest", die)
        patch.setattr("profdb.store.sweep.tidy", lambda *_: None)
        patch.setattr("shutil.rmtree", lambda *_, **__: None)
        load(allocation_log({"a": 2}), "outputs.txt", "unfinished")
    left = [*db.path.glob("*/run=unfinished/*"), *db.path.glob("_private/[ns]*/*")]
    db.tag("run", {"moved": "on"})
    assert len(db.vacuum()) == 0 and len(left) == 4 and all(path.exists() for path in left)
    for path in left:
        os.utime(path, (time.time() - GRACE_SECONDS - 1,) * 2)
    assert len(db.vacuum()) == 0 and not any(path.exists() for path in left)
    assert db.query(TOTAL).rows == [("run", 1)]


def test_a_reader_keeps_its_files_from_another_nodes_removal(db):
    with db._session() as session:
        with on_another_node():
            db.remove("run")
            db.vacuum()
        assert session.query(TOTAL).rows == [("run", 1)]
    assert not list(db.path.rglob("*.parquet"))


@pytest.fixture
def lose_reply(monkeypatch):
    """The next swap is made, `meanwhile` runs, and the writer hears `reply`."""

    def lose_reply(meanwhile, reply):
        swap = Folder.swap_manifest

        def swap_unheard(*arguments):
            monkeypatch.setattr(Folder, "swap_manifest", swap)
            swap(*arguments)
            with on_another_node():
                meanwhile()
            return reply()

        monkeypatch.setattr(Folder, "swap_manifest", swap_unheard)

    return lose_reply


def time_out():
    raise TimeoutError


@pytest.mark.parametrize("reply", [lambda: False, time_out], ids=["lost against itself", "failed"])
def test_a_commit_whose_reply_is_lost_is_made_once(db, load, lose_reply, reply):
    lose_reply(lambda: load(allocation_log({"a": 2}), "outputs.txt"), reply)
    assert db.remove("run") == ["run"]
    assert db.query(TOTAL).rows == [("run", 2)] and len(db.vacuum()) == 0


def test_a_commit_that_may_have_been_made_is_not_repeated(db, lose_reply, monkeypatch):
    monkeypatch.setattr(state, "_KEPT_ANCESTORS", 2)
    lose_reply(lambda: [db.tag("run", {"turn": turn}) for turn in range(3)], lambda: False)
    with pytest.raises(profdb.StoreError, match="did not confirm"):
        db.tag("run", {"turn": "first"})
    assert db.runs().column("tags") == [{"turn": "2"}]
