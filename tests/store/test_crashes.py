"""Whatever stops a command, each run is whole afterwards, and the next command works."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import profdb
from tests.builders import allocation_log, kineto, save
from tests.conftest import COMMAND, command, slow

OLD, NEW = allocation_log({"a": 1}), allocation_log({"a": 1, "b": 2})
STATE = """select run, tags['state'], size_bytes, (select sum(requested_bytes) from allocations a where a.run = r.run)
    from runs r join sources using (run) order by run"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def many_runs(folder, count):
    for number in range(count):
        save(folder / f"r{number:02}" / "w.json", kineto.training({"a": 100 + number}, steps=100))
    return sorted(folder.iterdir())


@pytest.mark.parametrize("action", ["replace", *slow("ingest", "tag", "remove")])
def test_a_kill_at_every_step(load, db, tmp_path, action):
    load(OLD, "outputs.txt", tags={"state": "old"})
    changed = save(tmp_path / "runs" / "run" / "outputs.txt", NEW).parent
    subprocess.run(
        [sys.executable, Path(__file__).with_name("crash.py"), db.path, action, changed], check=True
    )
    copies = [
        profdb.open(path) for path in sorted(tmp_path.glob("store-*"), key=lambda path: int(path.name[6:]))
    ]
    before, after = db.query(STATE).rows, copies[-1].query(STATE).rows
    states = [copy.query(STATE).rows for copy in copies]
    assert before != after and len(copies) > 4
    assert states == [before] * states.count(before) + [after] * states.count(after)
    for copy in copies:
        copy.ingest(changed, run="next")
        named = copy.query("select count(*) * 2 from runs").rows[0][0]
        assert len(list(copy.path.rglob("*.parquet"))) == named and len(copy.vacuum()) == 0


@pytest.mark.parametrize("room_bytes", [50, 1500, 4000])
def test_a_full_disk(load, db, tmp_path, room_bytes):
    load(OLD, "outputs.txt")
    before = db.query(STATE).rows
    run = save(tmp_path / "runs" / "run" / "w.json", kineto.training({"a": 100}, steps=300)).parent
    done = command(
        db.path,
        "ingest",
        run,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes,) * 2),
        # Python would keep its cut bytecode.
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.status, "Cannot write to the store" in done.err) == (2, True), done.err
    assert db.query(STATE).rows == before
    assert db.ingest(run)[0].status == "replaced"


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c(db, tmp_path, jobs):
    runs = many_runs(tmp_path / "in", 12)
    words = [*COMMAND, "ingest", *runs, "--store", db.path, "--jobs", str(jobs)]
    # A test run in the background would hand down that it ignores the signal.
    foreground = {
        "start_new_session": True,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **foreground) as process:
        wait_for(lambda: any(db.path.glob("_private/staging/*/*.parquet")))
        os.killpg(process.pid, signal.SIGINT)
        assert ("Traceback" not in process.stderr.read(), process.wait()) == (True, 130)
    db.ingest(runs)
    assert db.query("select count(*), sum(steps) from runs").rows == [(12, 1200)]


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
def test_a_worker_that_dies_costs_no_rows(db, tmp_path):
    runs = many_runs(tmp_path / "in", 12)
    with subprocess.Popen([*COMMAND, "ingest", *runs, "--store", db.path, "--jobs", "2"]) as process:
        wait_for(lambda: any(db.path.glob("_private/staging/*/*.parquet")))
        children = [
            pid
            for path in Path(f"/proc/{process.pid}/task").glob("*/children")
            for pid in path.read_text().split()
        ]
        worker = next(pid for pid in children if "LokyProcess" in Path(f"/proc/{pid}/cmdline").read_text())
        os.kill(int(worker), signal.SIGKILL)
    assert process.returncode == 0
    assert db.query("select count(distinct run), count(*) from steps").rows == [(12, 1200)]


def test_a_profile_that_is_still_being_written(db, tmp_path):
    path = save(tmp_path / "run" / "outputs.txt", OLD * 50_000)
    done = threading.Event()

    def keep_writing():
        while not done.wait(0.002):
            with path.open("a") as file:
                file.write(OLD)

    (writer := threading.Thread(target=keep_writing)).start()
    refused = command(db.path, "ingest", path.parent)
    done.set()
    writer.join()
    assert (refused.status, "still being written" in refused.err) == (2, True)
    db.ingest(path.parent)
    assert db.query("select count(*) from allocations").rows == [(path.read_text().count("Output"),)]


WRITER = """
import pathlib, sys, profdb
db, folder = profdb.open(sys.argv[1]), pathlib.Path(sys.argv[2])
folder.mkdir()
for size in range(1, 16):
    (folder / "outputs.txt").write_text("SrcNode a 1\\nOutput 0 1 1 cpu\\n" * size)
    db.ingest(folder)
    db.ingest(folder, run="contested", replace=True)
    db.tag(folder.name, {"size": size})
    assert len(db.vacuum()) == 0
"""


WITHOUT_LOCKS = "import fcntl; fcntl.flock = lambda *_: None"


@pytest.mark.parametrize("setup", [WITHOUT_LOCKS, ""], ids=["no locks", "locks"])
@pytest.mark.slow
def test_writers_beside_readers_and_clean_up(db, tmp_path, setup):
    writers = [
        subprocess.Popen([sys.executable, "-c", setup + WRITER, db.path, tmp_path / name]) for name in "abc"
    ]
    torn = """select count(*) from sources join (select run, count(*) as outputs from allocations group by run)
        using (run) where size_bytes <> 29 * outputs"""
    while any(writer.poll() is None for writer in writers):
        assert db.query(torn).rows == [(0,)]
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert db.query(
        "select tags['size'], count(*) from runs join allocations using (run) group by run, 1 order by run"
    ).rows == [
        *[("15", 15)] * 3,
        (None, 15),
    ]
