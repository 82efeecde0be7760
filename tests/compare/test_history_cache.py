"""Long histories are read from batches of rollups, which must never change an answer."""

import os
import random
import shutil

import pytest

import profdb
from tests.builders import save
from tests.builders.kineto import training
from tests.compare.conftest import LAYERS

RENAMED = {name.replace("embed", "stem"): time for name, time in LAYERS.items()}
SHIFTS = [("run10", "block_1"), ("run28", "block_2")]


def write(folder, number, slow=None):
    """`block_1` widens at run 10, a layer gets another name at 20, and `block_2` slows down at 28."""
    chance, layers = random.Random(number), LAYERS if number < 20 else RENAMED
    factors = {"block_2": 1.6 if (number >= 28 if slow is None else slow) else 1}
    text = training(
        layers | {"block_1": 1000 if number < 10 else 1500},
        time_of=lambda step, layer, op, time: time * factors.get(layer, 1) * chance.uniform(0.98, 1.02),
    )
    os.utime(save(folder / f"run{number:02}" / "w.json", text), (1.7e9 + number,) * 2)
    return folder / f"run{number:02}"


def shifts(db):
    return [(row["run"], row["cause"]) for row in db.changes()]


def batches(db):
    return sorted((db.path / "_private" / "history").glob("*"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """One batch, and four runs after it."""
    folder = tmp_path_factory.mktemp("history")
    db = profdb.open(folder / "store")
    for numbers, expected in ((range(31), 0), (range(31, 32), 1), (range(32, 36), 1)):
        db.ingest([write(folder, number) for number in numbers], events=False, jobs=1)
        assert len(batches(db)) == expected
    return db


@pytest.fixture
def db(original, tmp_path):
    return profdb.open(shutil.copytree(original.path, tmp_path / "store"))


def test_a_damaged_batch_changes_no_answer_and_vacuum_makes_it_again(db):
    rows = db.changes().rows
    assert shifts(db) == SHIFTS
    (batch,) = batches(db)
    content = batch.read_bytes()
    batch.write_bytes(content[:2000] + bytes(500) + content[2500:])
    assert db.changes().rows == rows
    assert not db.vacuum().rows and batch not in batches(db)
    # Only the runs around a shift are read from their own tables.
    for table in ("op_steps", "op_shapes", "steps"):
        shutil.rmtree(db.path / table / "run=run00")
    assert db.changes().rows == rows


def test_a_run_that_is_read_again_is_not_taken_from_its_batch(db, tmp_path):
    db.ingest([write(tmp_path, number, slow=False) for number in (28, 29)], replace=True, jobs=1)
    assert shifts(db) == [SHIFTS[0], ("run30", "block_2")]


def test_vacuum_clears_what_is_left_of_removed_runs(db):
    db.remove("run0*")
    db.vacuum()
    assert batches(db) == []


def test_a_merged_history_gets_its_batch(original, tmp_path):
    db = profdb.open(tmp_path / "merged")
    db.merge(original.path)
    assert len(batches(db)) == 1 and shifts(db) == SHIFTS
