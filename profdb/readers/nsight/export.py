"""The event tables of an export. Any of them can be absent."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import islice

import numpy as np

from profdb.io.source import Source
from profdb.io.sqlite import Database, integer, text
from profdb.model.errors import ReadError
from profdb.model.tables import Ints
from profdb.model.text import count
from profdb.model.timeline import Label, Role, TrackKind
from profdb.readers.nsight import target
from profdb.readers.nsight.nccl import Nccl
from profdb.readers.shared.gpu.names import RangeNames, call_label, copy_label, kernel_label
from profdb.readers.shared.gpu.profiles import Facts
from profdb.readers.shared.gpu.recording import (
    UNENDED,
    Columns,
    Lane,
    Process,
    Recording,
    codes_of,
    stream_lane,
    thread_lane,
)

_ACTIVITY = "CUPTI_ACTIVITY_KIND_"
_WORK = "start end correlationId? globalPid? deviceId streamId?"
_DIMENSIONS = "gridX? gridY? gridZ? blockX? blockY? blockZ?"
# CUPTI's enumerations, in the words of PyTorch's traces.
_DIRECTIONS = dict(
    enumerate(("HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"), 1)
)
_MIGRATIONS = {11: "HtoD", 12: "DtoH", 13: "DtoD"}
_MEMORIES = dict(
    enumerate(("Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"))
)
# Pushed and popped, or started and ended; through the library, or imported from text.
_RANGE_TYPES = (59, 60, 70, 71)
_BATCH_ROWS = 2**15


class Export:
    def __init__(self, database: Database, source: Source) -> None:
        self._database, self._source = database, source
        self._recording = Recording()
        self._gpu_numbers = target.gpu_numbers(database)
        self._ranges, self._nccl = RangeNames(), Nccl(database)
        named = {
            thread: integer(name) or 0 for thread, name in database.rows("ThreadNames", "globalTid? nameId?")
        }
        names = self._strings(np.array(list(named.values()), np.int64))
        self._thread_names = {thread: names.get(name) for thread, name in named.items()}

    def read(self) -> tuple[Recording, Facts]:
        if not any(table.startswith((_ACTIVITY, "NVTX_", "TARGET_INFO_")) for table in self._database.tables):
            raise ReadError("is a database, but no export of Nsight Systems.", "foreign")
        if "StringTable" in self._database.tables:
            raise ReadError(
                "is from nvprof, which profdb does not read. Profile with `nsys profile`.", "foreign"
            )
        self._add_kernels()
        self._add_work("MEMCPY", "copyKind? srcKind? dstKind?", _copy_label)
        self._add_work(
            "MEMSET", "memKind?", lambda memory: copy_label(f"Memset ({_MEMORIES.get(memory, 'Unknown')})")
        )
        if replays := self._add_work("GRAPH_TRACE", "graphId?", _graph_label):
            message = (
                f"has {count(replays, 'replay')} of CUDA graphs, and each counts as one kernel. "
                "To see the kernels inside, profile with --cuda-graph-trace=node."
            )
            self._source.report("info", "graph_replays", message)
        working = {lane.process for lane in self._recording.lanes.items}
        target.report_losses(self._database, working, self._source)
        self._add_calls()
        self._recording.add_rows(self._range_rows())
        return self._recording, self._facts(working)

    def _facts(self, working: set[Process]) -> Facts:
        stated, hostname = (found := target.stated_settings(self._database)), text(found.get("host_name"))
        return Facts(
            "Profile with `nsys profile --trace=cuda,nvtx`, and let the program end by itself.",
            framework=self._ranges.framework,
            epoch_ns=target.start_ns(self._database),
            hostnames={lane.process.machine: hostname for lane in self._recording.lanes.items if hostname},
            ranks=self._ranks(working),
            hardware=target.hardware(self._database),
            settings=stated,
        )

    def _ranks(self, working: set[Process]) -> dict[Process, int]:
        places = sorted(self._nccl.places.items(), key=lambda item: item[1])
        ranks = {target.process_of(thread): rank for thread, (size, rank) in places if size > 1}
        if ranks and max(Counter(ranks.values()).values()) == 1:
            return ranks
        rank = target.launchers_rank(self._database)
        return dict.fromkeys(working, rank) if rank is not None and len(working) == 1 else {}

    def _strings(self, ids: Ints) -> dict[int, str]:
        found = self._database.look_up("StringIds", "value", ids)
        return {key: value for key, value in found.items() if isinstance(value, str)}

    def _named(self, ids: Ints, label_of: Callable[[str], Label]) -> Ints:
        names = self._strings(ids)
        return codes_of(self._recording.labels, lambda key: label_of(names.get(key) or "(unnamed)"), ids)

    def _add_kernels(self) -> None:
        table = f"{_ACTIVITY}KERNEL"
        name = "demangledName" if "demangledName" in self._database.columns(table) else "shortName"
        batches = self._database.integers(table, f"{_WORK} {name} {_DIMENSIONS}")
        strings: dict[int, str] = {}
        # Each batch has most of a step's kernels again.
        label_of = lru_cache(_BATCH_ROWS)(partial(_kernel_label, strings))
        for start, end, link, process, gpu, stream, names, *sizes in batches:
            strings.update(self._strings(names))
            lane = codes_of(self._recording.lanes, self._stream, process, gpu, stream)
            label = codes_of(self._recording.labels, label_of, names, *sizes)
            self._recording.add(Columns(start, end, lane, label, link))

    def _add_work(self, kind: str, keys: str, label_of: Callable[..., Label]) -> int:
        added = 0
        for start, end, link, process, gpu, stream, *key in self._database.integers(
            _ACTIVITY + kind, f"{_WORK} {keys}"
        ):
            migrates = np.isin(key[0], list(_MIGRATIONS) if kind == "MEMCPY" else []).view(np.int8)
            lane = codes_of(self._recording.lanes, self._stream, process, gpu, stream, migrates)
            self._recording.add(
                Columns(start, end, lane, codes_of(self._recording.labels, label_of, *key), link)
            )
            added += len(start)
        return added

    def _add_calls(self) -> None:
        batches = self._database.integers(
            f"{_ACTIVITY}RUNTIME", "start end correlationId? globalTid? nameId?"
        )
        for start, end, link, thread, names in batches:
            lane = codes_of(self._recording.lanes, self._thread, thread)
            self._recording.add(Columns(start, end, lane, self._named(names, call_label), link))

    def _range_rows(self) -> Iterator[tuple[int, int, Lane, Label, int]]:
        columns = "start end? eventType? globalTid? text? textId? binaryData? jsonText?"
        rows, lane_of = self._database.rows("NVTX_EVENTS", columns), cache(self._thread)
        while batch := list(islice(rows, _BATCH_ROWS)):
            names = self._strings(np.array([integer(row[5]) or 0 for row in batch]))
            for start, end, kind, thread, name, name_id, *payload in batch:
                if kind in _RANGE_TYPES or (kind is None and end is not None):
                    thread = integer(thread) or 0
                    label, link = self._ranges.label(text(name) or names.get(name_id) or "(unnamed)", thread)
                    if label.role == Role.RUNTIME and label.name.startswith("nccl"):
                        label = self._nccl.described(label, thread, *payload)
                    yield start, UNENDED if end is None else end, lane_of(thread), label, link

    def _thread(self, global_id: int) -> Lane:
        name = self._thread_names.get(global_id)
        return thread_lane(target.process_of(global_id), target.thread_of(global_id), name)

    def _stream(self, global_id: int, gpu: int, stream: int, migrates: bool = False) -> Lane:
        process = target.process_of(global_id)
        on_gpu = partial(stream_lane, process, self._gpu_numbers.get((process.pid, gpu), gpu))
        return on_gpu("unified memory", TrackKind.OVERLAPPING) if migrates else on_gpu(f"stream {stream}")


def _copy_label(kind: int, source: int, destination: int) -> Label:
    if kind in _MIGRATIONS:
        return copy_label(f"Memcpy {_MIGRATIONS[kind]} (Unified)")
    memories = f"{_MEMORIES.get(source, 'Unknown')} -> {_MEMORIES.get(destination, 'Unknown')}"
    return copy_label(f"Memcpy {_DIRECTIONS.get(kind, 'Unknown')} ({memories})")


def _kernel_label(names: dict[int, str], name: int, *sizes: int) -> Label:
    return kernel_label(names.get(name) or "(unnamed)", sizes[:3], sizes[3:])


def _graph_label(graph: int) -> Label:
    return kernel_label(f"CUDA graph {graph}")._replace(op_type="CUDA graph")
