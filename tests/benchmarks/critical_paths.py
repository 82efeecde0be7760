"""The critical path of a step in public traces, beside Holistic Trace Analysis's."""

import json
import subprocess

import profdb
from tests.benchmarks.peers import CAPTURES, PEERS

TRACES = ("h100-qwen", "h100-vit", "mi300-vit", "mi300-checkpointed", "a100-nccl")
_PEER = """
import json, sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
graph, _ = analysis.critical_path_analysis(min(analysis.t.traces), "ProfilerStep", 0)
edges = graph.get_critical_path_breakdown()
print(json.dumps(edges.groupby("bound_by").duration.sum().to_dict()))
"""
_OWN = """
    select
        sum(duration_ps) filter (side = 'device') / 1e9,
        sum(duration_ps) filter (side = 'host' and activity <> 'python') / 1e9,
        sum(duration_ps) filter (activity = 'python') / 1e9
    from critical_path
    where step = (select min(step) from critical_path)
"""


def beside_hta(folder):
    db = profdb.open(folder)
    for name in TRACES:
        path = CAPTURES.parent / "corpus" / "kineto" / name
        db.ingest(path, events=False)
        on_gpu, in_ops, in_python = (each or 0 for each in db.query(_OWN, runs=name).rows[0])
        done = subprocess.run(
            [PEERS / "python", "-c", _PEER, path], capture_output=True, text=True, check=True
        )
        theirs = json.loads(done.stdout.splitlines()[-1])
        their_gpu = sum(time for kind, time in theirs.items() if kind.startswith("gpu"))
        figures = (on_gpu, their_gpu / 1e3, in_ops, theirs.get("cpu_bound", 0) / 1e3, in_python)
        print(f"| {name} | " + " | ".join(f"{figure:.2f}" for figure in figures) + " |", flush=True)
