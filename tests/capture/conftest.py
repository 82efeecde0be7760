import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.conftest import command, missing

SCRIPTS = Path(__file__).with_name("scripts")
# The Python that trains. It need not have profdb.
PYTHON = os.environ.get("TRAINING_PYTHON", sys.executable)


@pytest.fixture(autouse=True)
def training(monkeypatch, tmp_path):
    if not find_spec("torch"):
        missing("needs PyTorch, which `make torch` installs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("PROFDB_STORE", raising=False)


@pytest.fixture
def record(db):
    def record(script, *words, run="run", options=(), status=0):
        done = command(db.path, "record", "--run", run, *options, "--", PYTHON, SCRIPTS / script, *words)
        assert done.status == status, done.err
        return done

    return record
