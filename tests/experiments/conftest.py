import sys
from importlib.util import find_spec

import pytest

import profdb.cli.options
from tests.builders.repository import Project
from tests.conftest import missing

TRAIN = [sys.executable, "train.py"]
# Without torch.optim, whose import takes seconds, and with few collections of garbage during the imports.
SCRIPT = """\
import atexit, gc, sys, time; gc.set_threshold(200_000); atexit.register(gc.freeze)
import torch
from model import Model

torch.set_num_threads(1)
model, x = Model(), torch.ones(256, 256)
for step in range(10**6):
    model(x).sum().backward()
    time.sleep(0.01)
"""
MODEL = """\
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = torch.nn.Linear(256, 256), torch.nn.Linear(256, 256)

    def forward(self, x):
        y = self.up(x)
        return self.down(y)
"""
MORE_WORK = MODEL.replace(
    "        return", "        for _ in range(8): y = torch.tanh(y @ self.up.weight)\n        return"
)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "code" / "my project")
    monkeypatch.chdir(project.root)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    return project


@pytest.fixture
def trained(project, monkeypatch):
    """The project, with a first commit that trains."""
    if not find_spec("torch"):
        missing("needs PyTorch, which `make torch` installs")
    monkeypatch.delitem(profdb.cli.options.ENVIRONMENT, "PYTHONPATH", raising=False)
    project.commit({"train.py": SCRIPT, "model.py": MODEL})
    return project


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
