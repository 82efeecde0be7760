import json
import os
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

import pytest

from tests.builders import ROOT
from tests.conftest import command, missing

SCRIPTS = Path(__file__).with_name("scripts")
TRAINING_VARIABLES = {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(SCRIPTS.with_name("quick_start"))}
# The Python that trains. It need not have profdb.
PYTHON = os.environ.get("TRAINING_PYTHON", sys.executable)
# The oldest Python, PyTorch and JAX that work, and a Python with `sys.monitoring`. `make test-slow` installs them.
OTHER_PYTHONS = {name: ROOT / ".tools" / name / "bin" / "python" for name in ("oldest", "newest")}


@pytest.fixture(autouse=True)
def training(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("COLUMNS", "200")
    for name, value in TRAINING_VARIABLES.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("PROFDB_STORE", raising=False)


@pytest.fixture(scope="session", autouse=True)
def has_torch():
    if not find_spec("torch"):
        missing("needs PyTorch, which `make torch` installs")


def other_python(name):
    if not OTHER_PYTHONS[name].exists():
        missing(f"needs .tools/{name}, which `make test-slow` installs")
    return OTHER_PYTHONS[name]


@pytest.fixture(params=["own", *(pytest.param(name, marks=pytest.mark.slow) for name in OTHER_PYTHONS)])
def python(request):
    return PYTHON if request.param == "own" else other_python(request.param)


@pytest.fixture
def record(db):
    def record(script, *words, run="run", options=(), status=0, python=PYTHON):
        done = command(db.path, "record", "--run", run, *options, "--", python, SCRIPTS / script, *words)
        assert done.status == status, done.err
        return done

    return record


class Captured:
    """A capture's folder, read as the docstring of `profdb.capture.folder.files` says."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def __getitem__(self, key):
        return json.loads((self.folder / "rank0.window.json").read_text())[key]

    @property
    def steps(self):
        return list(range(self["first_step"], self["first_step"] + len(self["step_edges_ns"]) - 1))

    @property
    def logged(self):
        header, *rows = (self.folder / "rank0.steps.csv").read_text().splitlines()
        assert header == "step,duration_ns,profiler_on"
        return [tuple(map(int, row.split(","))) for row in rows]

    @property
    def later(self):
        return sorted(map(Captured, self.folder.glob("later-windows/*")), key=lambda each: each.steps)

    def stamps(self, thread=None):
        """Each one's time and line, by default on the thread of the steps."""
        thread, lines = thread or next(each for each in self["threads"] if each["runs_steps"]), self["lines"]
        times = list(accumulate(thread["delays_ns"], initial=self["step_edges_ns"][0]))[1:]
        return [
            (time, lines[at] if at >= 0 else None) for time, at in zip(times, thread["lines"], strict=True)
        ]


@pytest.fixture(scope="session")
def run_cases(tmp_path_factory):
    @cache
    def run(python, script):
        folder = tmp_path_factory.mktemp("cases")
        words, environment = [python, SCRIPTS / script], os.environ | TRAINING_VARIABLES
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)
        assert done.returncode == 0, done.stderr
        return folder

    return run


@pytest.fixture
def case(run_cases, python, request):
    """What one case of the test module's script `CASES` captured, returned and said."""

    def case(name):
        folder = run_cases(python, request.module.CASES)
        captured = Captured(folder / name)
        vars(captured).update(json.loads((folder / f"{name}.json").read_text()))
        assert "Profiling failed" not in captured.said or name == "late_graph_on_old_cuda"
        return captured

    return case
