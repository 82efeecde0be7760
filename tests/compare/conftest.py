import itertools
import random
import shutil
from datetime import datetime, timedelta

import pytest

import profdb
from tests.builders import save
from tests.builders.gpu_model import GpuModel
from tests.builders.kineto import training

LAYERS = {"embed": 500, "block_0": 1000, "block_1": 1000, "block_2": 1000}


def history(db, folder, first_day):
    days = itertools.count()

    def add(run, layers=LAYERS, pace=1.0, slow=lambda step, layer, op: 1, tags=None, **options):
        """Store the next day's run. `pace` slows the whole machine, and `slow` changes single times."""
        chance = random.Random(run)

        def time_of(step, layer, op, time):
            return time * pace * slow(step, layer, op) * chance.uniform(0.98, 1.02)

        trace = save(folder / run / "w.pt.trace.json", training(layers, time_of=time_of, **options))
        db.ingest(trace.parent, date=first_day + timedelta(days=next(days)), tags=tags, events=False)

    return add


@pytest.fixture
def add(db, tmp_path):
    return history(db, tmp_path / "runs", datetime(2026, 1, 1))


@pytest.fixture
def begin_with(db, made_once):
    """Fills `db` with the runs that a function stores through its `add`. That is called once for all tests."""

    def begin_with(runs):
        def make(folder):
            runs(history(profdb.open(folder / "store"), folder, datetime(2025, 1, 1)))

        shutil.copytree(made_once(f"{runs.__module__}.{runs.__name__}", make) / "store", db.path)

    return begin_with


class GpuRuns:
    """One store for all the variants of the GPU model. Each is stored once, and named by its settings."""

    def __init__(self, folder):
        self.db, self._folder, self._names = profdb.open(folder / "store"), folder, {}

    def __call__(self, **settings):
        key = repr(GpuModel(**settings))
        if key not in self._names:
            self._names[key] = name = f"gpu-{len(self._names)}"
            self.db.ingest(
                save(self._folder / f"{name}.json", GpuModel(**settings).trace()),
                run=name,
                events=False,
                jobs=1,
            )
        return self._names[key]

    def diff(self, change, **shared):
        return self.db.diff(self(**shared), self(**shared | change), by="cause")


@pytest.fixture(scope="session")
def gpu(tmp_path_factory):
    return GpuRuns(tmp_path_factory.mktemp("gpu"))
