"""Ingest and query beside DuckDB, XProf and Holistic Trace Analysis."""

import lzma
import os
import random
import re
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.measuring import PROFDB, medians, megabytes, once, show
from tests.builders import ROOT, SAMPLES, save

PEERS = Path(os.environ.get("PEERS", ROOT / ".tools" / "peers")) / "bin"
CAPTURES = Path(os.environ.get("CAPTURES", ROOT.parent / "shared" / "bench"))
CORPUS = ROOT.parent / "shared" / "corpus"
# The least that any reader of a trace must do.
BARE_PARSE = """
import gzip, sys, msgspec

class Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0
    dur: float = 0
    args: msgspec.Raw = msgspec.Raw()

class Trace(msgspec.Struct):
    traceEvents: list[Event]

msgspec.json.decode(gzip.open(sys.argv[1]).read(), type=Trace)
"""


def ingest(path, store):
    return [PROFDB, "ingest", path, "--store", store]


def simple_query(folder):
    once(ingest(SAMPLES / "*", folder))
    sql = "select op, self_time_ps from op_metrics order by 2 desc limit 10"
    least = "import duckdb, typer\ndef query(sql: str): duckdb.sql(sql).fetchall()\ntyper.run(query)"
    ours, imported, bare = medians(
        [PROFDB, "query", sql, "--store", folder],
        [sys.executable, "-c", "import duckdb"],
        [sys.executable, "-c", least, "select 1"],
        rounds=21,
    )
    show("A simple query", ours, "`import duckdb`", imported)
    show("A simple query", ours, "a bare Typer command that runs `select 1`", bare)


def installed_size(folder):
    sizes = []
    for name, wanted in (("ours", [ROOT]), ("engines", ["duckdb", "pyarrow", "numpy"])):
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([folder / name / "bin" / "pip", "install", "-q", *wanted], check=True)
        sizes.append(megabytes(folder / name / "lib"))
    print(f"Installed: {sizes[0]:.0f} MB, beside {sizes[1]:.0f} MB for DuckDB, PyArrow and NumPy alone")


def allocation_log(folder):
    chance, log, store = random.Random(0), folder / "gpu_0_outputs.txt", folder / "store"
    with log.open("w") as file:
        for node in range(10**7):
            if node % 1000 == 0 and file.tell() > 135e6:
                break
            size, time = chance.randrange(10**7), 1_540_000_000_000_000 + node
            name = f"tower/gradients/block_{node % 2000 // 20}/unit_{node % 20}/Conv2D_grad/op_{node % 9000}"
            file.write(f"SrcNode {name} 1\nOutput 0 {size} {size + 256} GPU_0_bfc {time}\n")
    columns = dict.fromkeys("abcdef", "varchar")
    read = (
        f"read_csv('{log}', delim=' ', header=false, null_padding=true, auto_detect=false, columns={columns})"
    )
    peer = [
        sys.executable,
        "-c",
        f"import duckdb; duckdb.sql(\"copy (from {read}) to '{folder}/out.parquet'\")",
    ]
    ours, theirs = medians(ingest(log, store), peer, fresh=[store])
    show("135 MB allocation log", ours, "DuckDB's `read_csv` to Parquet", theirs)


def xspace(folder):
    content = lzma.decompress((CAPTURES / "jax-2000-steps.xplane.pb.xz").read_bytes())
    path, store = save(folder / "one" / "host.xplane.pb", content), folder / "store"
    peer = [PEERS / "xprof", "create_events_db", f"--session_id={path}", "--bypass_cache=True"]
    ours, theirs = medians(ingest(path, store), peer, rounds=11, fresh=[store])
    show("53 MB XSpace", ours, "`xprof create_events_db`", theirs)
    written = re.search(r'"path": "(.*)"', subprocess.run(peer, capture_output=True, text=True).stdout)[1]
    print(f"Stored: {megabytes(store):.1f} MB beside {Path(written).stat().st_size / 1e6:.1f} MB")


def kineto(folder):
    path = _beside_hta("117 MB PyTorch trace, gzipped", CAPTURES / "torch-80-steps.pt.trace.json.gz", folder)
    store = folder / "store"
    ours, least = medians(
        ingest(path, store), [sys.executable, "-c", BARE_PARSE, path], rounds=11, fresh=[store]
    )
    show("117 MB PyTorch trace, gzipped", ours, "`gzip` and a typed `msgspec` parse", least)


def gpu_traces(folder):
    for what, trace in (
        ("55 MB trace of FLUX on an MI300X", "flux/aiter/profile_trace_rank_0.json.gz"),
        ("61 MB trace of a vLLM server", "serving/vllm-piecewise/rank0.1776116491109655086.pt.trace.json.gz"),
    ):
        _beside_hta(f"{what}, gzipped", CORPUS / "gpu" / trace, folder)


def _beside_hta(what, trace, folder):
    path, store = save(folder / "one" / "w.pt.trace.json.gz", trace.read_bytes()), folder / "store"
    load = f"from hta.trace_analysis import TraceAnalysis; TraceAnalysis(trace_dir='{path.parent}')"
    ours, theirs = medians(ingest(path, store), [PEERS / "python", "-c", load], rounds=3, fresh=[store])
    show(what, ours, "HTA's `TraceAnalysis`", theirs)
    return path
