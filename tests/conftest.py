import fcntl
import gc
import os
import subprocess
import sys
from functools import cache
from typing import NamedTuple

import pytest
import typer.main

import profdb
import profdb.cli
from profdb.query.session import Session
from profdb.store.folder import Folder
from profdb.store.store import Store
from tests.builders import ROOT, SAMPLES, save

os.environ.update(
    PROFDB_DEBUG="1", AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1"
)
os.environ.update(
    WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", MLFLOW_DISABLE_TELEMETRY="true", HF_HUB_OFFLINE="1"
)
os.environ.update(OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system")
gc.set_threshold(200_000)
COMMAND = [sys.executable, "-m", "profdb"]
# Typer builds all its commands anew for each call.
_built_command = cache(typer.main.get_command)


class Done(NamedTuple):
    status: int
    out: str
    err: str


def command(store, *words, **options):
    """The command in a process of its own."""
    words = [*COMMAND, "--store", str(store), *map(str, words)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=240, **options)
    return Done(done.returncode, done.stdout, done.stderr)


def slow(*cases):
    """Parameters that only `make test-slow` runs. Their test's other parameters are the sample that CI runs."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def missing(reason):
    """Skip, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """A folder that `make` fills for all workers. No test may change it."""
    own = tmp_path_factory.getbasetemp()
    home = own.parent if os.environ.get("PYTEST_XDIST_WORKER") else own

    def made_once(name, make):
        with (home / f"{name}.lock").open("a+") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            if not (done := home / f"{name}.done").exists():
                make(home / name)
                done.touch()
        return home / name

    return made_once


@pytest.fixture(scope="module", autouse=True)
def one_duckdb(tmp_path_factory):
    """A module's sessions on folders share one DuckDB, since starting it takes most of a small query's time.

    Each still has its own catalog. Commands in other processes, and the page's console, start their own.
    """
    start, outermost = Session.__init__, Session(Store.at(tmp_path_factory.getbasetemp() / "no-store"), {})

    def start_within(session, store, records, within=None):
        can_share = type(session) is Session and isinstance(store.backend, Folder)
        start(session, store, records, within or (outermost if can_share else None))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "__init__", start_within)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a loss of power would show the difference."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture
def db(tmp_path):
    return profdb.open(tmp_path / "store")


@pytest.fixture
def load(db, tmp_path):
    """Ingest one file, or a dict of them, as a run."""

    def load(content, name="w.pt.trace.json", run="run", **options):
        for path, each in (content if isinstance(content, dict) else {name: content}).items():
            save(tmp_path / "runs" / run / path, each)
        return db.ingest(tmp_path / "runs" / run, **options)[0]

    return load


@pytest.fixture
def rows(db):
    return lambda sql, **params: db.query(sql, params).rows


@pytest.fixture
def cli(db, monkeypatch, capsys):
    """The command in this process, on the store of `db`."""
    monkeypatch.setenv("PROFDB_STORE", str(db.path))
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(typer.main, "get_command", _built_command)
    for tuning in ("do_without_pandas", "collect_rarely", "switch_threads_often"):
        monkeypatch.setattr(profdb.cli, tuning, lambda: None)

    def cli(*words):
        monkeypatch.setattr(sys, "argv", ["profdb", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            profdb.cli.main()
        return Done(exit.value.code or 0, *capsys.readouterr())

    return cli


@pytest.fixture(scope="session")
def samples(made_once):
    """All of `data_samples`, for tests that only read."""
    runs = [*SAMPLES.iterdir(), *(SAMPLES.parent / "history").iterdir()]
    return profdb.open(made_once("samples", lambda store: profdb.open(store).ingest(runs, jobs=1)))


@pytest.fixture(scope="session")
def shared():
    if not (ROOT.parent / "shared" / "cases").is_dir():
        missing("needs the public profiles in ../shared")
    return ROOT.parent / "shared"
