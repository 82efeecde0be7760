"""Real captures on the CPU with a planted fault, beside the same program without it. Needs PyTorch and JAX."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.conftest import missing
from tests.slow import free_port

pytestmark = pytest.mark.slow
SCRIPTS = Path(__file__).with_name("scripts")
# Another Python, if the frameworks are installed there.
PYTHON = os.environ.get("TRAINING_PYTHON")


def capture(folder, framework, ranks, options):
    if not (PYTHON or find_spec(framework)):
        missing(f"needs {framework}")
    port, processes = free_port(), []
    for rank in range(ranks):
        job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": ranks, "RANK": rank}
        local = {"GLOO_SOCKET_IFNAME": "lo", "JAX_PLATFORMS": "cpu"}
        place = f"--port {port} --rank {rank}" if framework == "jax" and ranks > 1 else ""
        words = [
            PYTHON or sys.executable,
            SCRIPTS / f"{framework}_faults.py",
            folder,
            *f"{options} {place}".split(),
        ]
        environment = os.environ | local | {name: str(value) for name, value in job.items()}
        processes.append(subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL))
    try:
        assert [process.wait(300) for process in processes] == [0] * ranks
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize(
    ("framework", "ranks", "healthy", "fault", "kind", "says"),
    [
        ("torch", 1, "", "--load 0.3", "input", "DataLoader"),
        ("torch", 1, "--compile", "--ragged", "compile", "recompiles"),
        ("torch", 2, "--parallel ddp", "--sleep 0.5", "straggler", "rank 1.*write_logs"),
        ("torch", 2, "--parallel fsdp", "--sleep 0.5", "straggler", "rank 1.*write_logs"),
        ("jax", 1, "", "--load 0.3", "input", "load_batch"),
        ("jax", 1, "", "--ragged", "compile", "train_step"),
        ("jax", 2, "", "--sleep 0.5", "straggler", "rank 1.*write_logs"),
    ],
)
def test_the_fault_comes_first_with_what_mending_it_saves(
    db, tmp_path, framework, ranks, healthy, fault, kind, says
):
    for run, options in (("faulty", f"{healthy} {fault}"), ("mended", healthy)):
        capture(tmp_path / run, framework, ranks, options)
        db.ingest(tmp_path / run, events=False)
    [(before_ps,), (after_ps,)] = db.query(
        "select avg(duration_ps) from steps group by run order by run"
    ).rows
    first, *_ = db.advise("faulty")
    print(
        f"\n{framework} {healthy} {fault}: {first['saving_ps'] / 1e9:.0f} ms for {(before_ps - after_ps) / 1e9:.0f}"
    )
    assert first["kind"] == kind and re.search(says, " ".join(map(str, first.values())))
    assert first["saving_ps"] == pytest.approx(before_ps - after_ps, rel=0.25)
    # A busy machine can hold up a rank or a fetch of any run, but not for nearly as long.
    assert [
        row
        for row in db.advise("mended")
        if row["kind"] == kind and row["saving_ps"] > first["saving_ps"] / 20
    ] == []
