"""Mutated samples give a result or a clear refusal. `make fuzz` runs many more rounds."""

import gzip
import itertools
import os
import random
import re
from contextlib import suppress

import pytest

import profdb
from tests.builders import OTHER_TOOLS, SAMPLES, kineto, save
from tests.builders.xspace import tpu_steps
from tests.readers.test_memory_snapshot import snapshot
from tests.readers.test_tensorflow1 import OP_VIEW

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 3)), os.environ.get("FUZZ_SEED", "0")
# A long pass has a store for each sample, so that the cores can share it. A short one puts all into one.
IS_LONG = ROUNDS >= 50
SEEDS = {
    path.parent.name[:4] + path.name: path.read_bytes()
    for path in sorted(SAMPLES.rglob("*.*"))
    if path.is_file()
}
SEEDS = {name: content for name, content in SEEDS.items() if not re.search(r"rank[1-9]", name)} | {
    "tpu.xplane.pb": tpu_steps({"fusion.1": ("jit(f)/a/dot", 1000), "all-reduce.2": ("jit(f)/b/psum", 500)}),
    "jax.xplane.pb": next((SAMPLES / "jax").rglob("*.pb")).read_bytes(),
    "cpu.pt.trace.json": kineto.training({"a": 100, "b": 200}, steps=2).encode(),
    "packed.pt.trace.json.gz": gzip.compress(kineto.training({"a": 100}, gpu="H100").encode(), mtime=0),
    "snapshot.pickle": snapshot(),
    "op_view.txt": OP_VIEW.encode(),
    "trace.pbtxt": b'devices { key: 1 value { name: "/device:TPU:0" resources { key: 2 value { name: "Steps" } } } }\n'
    b'trace_events { device_id: 1 resource_id: 2 name: "3" timestamp_ps: 5 duration_ps: 70 }',
    "topology.pbtxt": b"mesh_shape: [1, 1, 2] num_tasks: 1 num_tpu_devices_per_task: 1 device_coordinates: [0, 0, 1]",
    "embedding.pbtxt": b'model_mode: TRAINING table_config { name: "a" num_rows: 10 width: 8 adagrad { } }',
}
SEEDS |= {
    path.name: path.read_bytes()
    for path in sorted(OTHER_TOOLS.rglob("*.*"))
    if not path.name.endswith(("-values.txt", "-live-range.txt"))
}
# Older versions of XLA write these three files as one.
SEEDS["old-buffer-assignment.txt"] = b"".join(
    next(OTHER_TOOLS.glob(f"xla-dump/*-{ending}.txt")).read_bytes()
    for ending in ("assignment", "values", "range")
)
ODD_VALUES = [
    b"0",
    b"-1",
    b"1e400",
    b"9" * 18,
    b"9" * 30,
    b"null",
    b'"x"',
    b"[]",
    b"{}",
    b"0.5",
    b"true",
    b'"\\ud800"',
]


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at, length = chance.randrange(len(content) + 1), chance.choice([1, 1, 4, 60])
        values = list(re.finditer(rb'(?<=[ \[])(\d+|"[^"]*"(?!:))', content))
        match chance.randrange(8):
            case 0:
                del content[at : at + length]
            case 1:
                content[at:at] = content[at : at + length] * chance.choice([1, 30])
            case 2:
                del content[max(at, len(content) // 2) :]
            case 3 | 4 | 5 if len(values) > 3:
                content[slice(*chance.choice(values).span())] = chance.choice(ODD_VALUES)
            case _:
                content[at : at + 1] = chance.randbytes(1)
    return bytes(content)


@pytest.mark.parametrize(
    "names", [[name] for name in SEEDS] if IS_LONG else [list(SEEDS)], ids=list(SEEDS) if IS_LONG else ["all"]
)
def test_mutated_samples_never_crash(db, tmp_path, names):
    for name, number in itertools.product(names, range(ROUNDS)):
        content = mutated(SEEDS[name], random.Random(f"{SEED}{name}{number}"))
        save(tmp_path / "runs" / f"{name} {number}" / name, content)
    try:
        outcomes = db.ingest(tmp_path / "runs" / "*", jobs=1)
    except profdb.IngestError as error:
        outcomes = error.outcomes
    stored = {outcome.run for outcome in outcomes if outcome.status == "stored"}
    assert all(outcome.messages for outcome in outcomes if outcome.run not in stored)
    assert set(db.report("summary").column("run")) == stored
    for report in db.report().column("report") if IS_LONG else ("op-tree", "steps", "memory-peak"):
        db.report(report)
    with suppress(profdb.ProfdbError):
        db.changes()
