"""Real captures, repeated to the size of real jobs, beside a small part of themselves."""

import json
import lzma
import re

from google.protobuf.internal.encoder import _VarintBytes
from xopen import xopen

from profdb.model.threads import cores
from profdb.readers.shared.proto import message_class
from tests.benchmarks.measuring import medians, show
from tests.benchmarks.peers import CAPTURES, CORPUS, ingest
from tests.builders import save

MOVING = re.compile(
    r'("ts": |ProfilerStep#|"Sequence number": |"id": |"correlation": |"[Ee]xternal id": )(\d+)'
)


def xspaces(folder):
    on_cpu = lzma.decompress((CAPTURES / "jax-2000-steps.xplane.pb.xz").read_bytes())
    on_gpus = next((CORPUS / "xplane" / "tf2-gpu-multiworker").iterdir()).read_bytes()
    for name, content, *sizes in (
        ("530 MB XSpace of JAX", on_cpu, 10, 1),
        ("2 GB XSpace of JAX", on_cpu, 38, 1),
        ("2 GB XSpace of TensorFlow on GPUs", on_gpus, 1060, 106),
    ):
        paths = [save(folder / f"{at}.xplane.pb", repeated_xspace(content, n)) for at, n in enumerate(sizes)]
        _show_growth(name, paths, sizes, folder)


def traces(folder):
    on_cpu = CAPTURES / "torch-80-steps.pt.trace.json.gz"
    on_gpu = next((CORPUS / "kineto" / "v100-no-workers").iterdir())
    for name, source, *sizes in (
        ("1.2 GB PyTorch trace", on_cpu, 10, 1),
        ("5 GB PyTorch trace", on_cpu, 43, 1),
        ("5 GB PyTorch trace on a GPU", on_gpu, 140, 14),
    ):
        paths = [repeated_trace(source, folder / f"{at}.json.gz", n) for at, n in enumerate(sizes)]
        _show_growth(name, paths, sizes, folder)


def processes(folder):
    path = repeated_trace(CAPTURES / "torch-80-steps.pt.trace.json.gz", folder / "w.json.gz", 10)
    stores, jobs = [folder / "several", folder / "one"], max(cores(), 2)
    commands = ([*ingest(path, store), "--jobs", n] for store, n in zip(stores, (jobs, 1), strict=True))
    several, one = medians(*commands, rounds=3, fresh=stores)
    show(f"1.2 GB PyTorch trace, `--jobs {jobs}`", several, "`--jobs 1`", one)


def _show_growth(name, paths, copies, folder):
    stores = [folder / "large-store", folder / "small-store"]
    large, small = medians(*map(ingest, paths, stores), rounds=1, fresh=stores)
    show(name, large, f"1/{copies[0] // copies[1]} of it", small)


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


def repeated_trace(path, target, copies):
    with xopen(path) as file:
        head, _, rest = file.read().partition('"traceEvents": [')
    events, _, tail = rest.rpartition("]")
    times = [event["ts"] for event in json.loads(f"[{events}]")]
    length_us = int(max(times) - min(times)) + 10**6
    pieces = MOVING.split(events)
    numbers = list(map(int, pieces[2::3]))
    with xopen(target, "w", compresslevel=1, threads=0) as file:
        file.write(f'{head}"traceEvents": [')
        for copy in range(copies):
            pieces[2::3] = [str(number + copy * length_us) for number in numbers]
            file.write("," * bool(copy) + "".join(pieces))
        file.write(f"]{tail}")
    return target
