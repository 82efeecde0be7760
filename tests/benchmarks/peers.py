"""Ingest and query beside DuckDB, XProf and Holistic Trace Analysis, and on files ten times the size."""

import json
import lzma
import os
import random
import re
import subprocess
import sys
from pathlib import Path

from google.protobuf.internal.encoder import _VarintBytes
from xopen import xopen

from profdb.readers.protos import message_class
from tests.benchmarks.measuring import PROFDB, medians, megabytes, once, show
from tests.builders import ROOT, SAMPLES, save

PEERS = Path(os.environ.get("PEERS", ROOT / ".tools" / "peers")) / "bin"
CAPTURES = Path(os.environ.get("CAPTURES", ROOT.parent / "shared" / "bench"))


def ingest(path, store):
    return [PROFDB, "ingest", path, "--store", store]


def simple_query(folder):
    once(ingest(SAMPLES / "*", folder))
    sql = "select op, self_time_ps from op_metrics order by 2 desc limit 10"
    ours, theirs = medians(
        [PROFDB, "query", sql, "--store", folder], [sys.executable, "-c", "import duckdb"], rounds=21
    )
    show("A simple query", ours, "`import duckdb`", theirs)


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
    for name, copies in (("Ten times that XSpace", 10), ("38 times that XSpace, 2 GB", 38)):
        large = save(folder / "large" / "host.xplane.pb", repeated_xspace(content, copies))
        _show_growth(name, large, "the XSpace", path, folder)


def _show_growth(name, large, beside, small, folder):
    stores = [folder / "large-store", folder / "store"]
    grown, one = medians(*map(ingest, (large, small), stores), rounds=1, fresh=stores)
    show(name, grown, beside, one)


def repeated_xspace(content, copies):
    """The capture several times over, each a later stretch of the same threads."""
    space = message_class("xspace.XSpace").FromString(content)
    lines = [line for plane in space.planes for line in plane.lines if line.events]
    length_ps = max(line.timestamp_ns * 1000 + line.events[-1].offset_ps for line in lines) + 10**12
    planes = []
    for plane in space.planes:
        names = (b"step_num", b"run_id", b"_p", b"_c")
        counters = {key for key, each in plane.stat_metadata.items() if each.name in names}
        lines = [_field(3, *_repeated_line(line, counters, length_ps, copies)) for line in plane.lines]
        del plane.lines[:]
        planes.append(_field(1, plane.SerializeToString(), *lines))
    del space.planes[:]
    return b"".join([*planes, space.SerializeToString()])


def _repeated_line(line, counters, length_ps, copies):
    yield line.SerializeToString()
    later = type(line)(events=line.events)
    events = list(later.events)
    moving = [
        (s, s.WhichOneof("value")) for event in events for s in event.stats if s.metadata_id in counters
    ]
    for _ in range(copies - 1):
        for event in events:
            event.offset_ps += length_ps
        for stat, kind in moving:
            setattr(stat, kind, (getattr(stat, kind) + 10**6) % 2**63)
        yield later.SerializeToString()


def _field(number, *parts):
    """The library would need ten times the file's size to hold the whole message."""
    return b"".join([bytes([number << 3 | 2]), _VarintBytes(sum(map(len, parts))), *parts])


def kineto(folder):
    content = (CAPTURES / "torch-80-steps.pt.trace.json.gz").read_bytes()
    path, store = save(folder / "one" / "w.pt.trace.json.gz", content), folder / "store"
    load = f"from hta.trace_analysis import TraceAnalysis; TraceAnalysis(trace_dir='{path.parent}')"
    ours, theirs = medians(ingest(path, store), [PEERS / "python", "-c", load], rounds=3, fresh=[store])
    show("117 MB PyTorch trace, gzipped", ours, "HTA's `TraceAnalysis`", theirs)
    for name, copies in (("Ten times that trace", 10), ("43 times that trace, 5 GB", 43)):
        large = repeated_trace(path, folder / "w.pt.trace.json.gz", copies)
        _show_growth(name, large, "the trace", path, folder)


def repeated_trace(path, target, copies):
    with xopen(path) as file:
        head, _, rest = file.read().partition('"traceEvents": [')
    events, _, tail = rest.rpartition("]")
    times = [event["ts"] for event in json.loads(f"[{events}]")]
    length_us = int(max(times) - min(times)) + 10**6
    moving = re.compile(r'("ts": |ProfilerStep#|"Sequence number": |"id": )(\d+)')
    with xopen(target, "w", compresslevel=1, threads=0) as file:
        file.write(f'{head}"traceEvents": [')
        for copy in range(copies):
            file.write(
                "," * bool(copy)
                + moving.sub(lambda m, by=copy * length_us: f"{m[1]}{int(m[2]) + by}", events)
            )
        file.write(f"]{tail}")
    return target
