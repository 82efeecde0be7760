"""python -m tests.benchmarks [NAME]...: print the tables of `docs/figures.md`."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks import (
    ab,
    critical_paths,
    gpu_pairs,
    large_files,
    many_runs,
    nsight,
    peers,
    real_models,
    recording,
    serving,
    simulation,
)

BENCHMARKS = {
    "query": peers.simple_query,
    "allocation-log": peers.allocation_log,
    "xspace": peers.xspace,
    "kineto": peers.kineto,
    "gpu-traces": peers.gpu_traces,
    "processes": large_files.processes,
    "large-xspaces": large_files.xspaces,
    "large-traces": large_files.traces,
    "nsight": nsight.large_export,
    "critical-path": critical_paths.beside_hta,
    "many-runs": many_runs.large_stores,
    "check": many_runs.check,
    "many-ranks": many_runs.many_ranks,
    "installed": peers.installed_size,
    "page": many_runs.page,
    "serve": serving.first_screen,
    "timeline": serving.timeline,
    "page-of-ranks": serving.many_ranks,
    "recording": recording.overhead,
    "ab": lambda _: ab.main(),
    "gpu-pairs": gpu_pairs.table,
    "models": real_models.table,
    "simulation": lambda _: simulation.main(),
}

for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name](Path(folder))
