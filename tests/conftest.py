import os
import subprocess
import sys
from typing import NamedTuple

import pytest

import profdb
import profdb.cli
from tests.builders import ROOT, SAMPLES, save

os.environ.update(
    PROFDB_DEBUG="1", AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1"
)
os.environ.update(
    WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", MLFLOW_DISABLE_TELEMETRY="true", HF_HUB_OFFLINE="1"
)
COMMAND = [sys.executable, "-m", "profdb"]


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
    for tuning in ("do_without_pandas", "collect_rarely", "switch_threads_often"):
        monkeypatch.setattr(profdb.cli, tuning, lambda: None)

    def cli(*words):
        monkeypatch.setattr(sys, "argv", ["profdb", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            profdb.cli.main()
        return Done(exit.value.code or 0, *capsys.readouterr())

    return cli


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """All of `data_samples`, for tests that only read."""
    db = profdb.open(tmp_path_factory.mktemp("samples") / "store")
    db.ingest([*SAMPLES.iterdir(), *(SAMPLES.parent / "history").iterdir()], jobs=1)
    return db


@pytest.fixture(scope="session")
def shared():
    if not (ROOT.parent / "shared" / "cases").is_dir():
        missing("needs the public profiles in ../shared")
    return ROOT.parent / "shared"
