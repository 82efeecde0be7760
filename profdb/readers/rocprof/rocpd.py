"""The rocpd database. Each process has tables of its own, whose names end in its id."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np

from profdb.io.source import Source
from profdb.io.sqlite import Database, integer, opened, text
from profdb.model.devices import Hardware
from profdb.model.errors import ReadError
from profdb.model.profile import Profile
from profdb.model.timeline import NONE
from profdb.readers.rocprof import records
from profdb.readers.rocprof.records import Agent, Record
from profdb.readers.shared.gpu.names import RangeNames
from profdb.readers.shared.gpu.profiles import Facts
from profdb.readers.shared.gpu.recording import Process, thread_lane

_DISPATCHES = "rocpd_kernel_dispatch"
_BATCH_ROWS = 2**15


class _Marker(msgspec.Struct, gc=False):
    message: str | None = None


def read(source: Source) -> Iterator[Profile]:
    facts, ranges = Facts(records.ADVICE), RangeNames()
    with opened(source) as database:
        endings = [
            table.removeprefix(_DISPATCHES) for table in database.tables if table.startswith(_DISPATCHES)
        ]
        if not endings:
            raise ReadError(
                f"has no table of kernel dispatches, so rocprofv3 did not write it. {records.ADVICE}",
                "unsupported",
            )
        parts = (_Tables(database, ending, facts, ranges).records() for ending in endings)
        profiles = records.profiles(chain.from_iterable(parts), facts, ranges, source)
    yield from profiles


class _Tables:
    def __init__(self, database: Database, ending: str, facts: Facts, ranges: RangeNames) -> None:
        self._database, self._ending, self._ranges = database, ending, ranges
        self._strings = {key: text(value) or "" for key, value in self._rows("string", "id string")}
        self._threads = dict(self._rows("info_thread", "id tid"))
        processes = self._rows("info_process", "id nid pid")
        self._processes = {key: Process(node, integer(pid) or 0) for key, node, pid in processes}
        for node, hostname in self._rows("info_node", "id hostname?"):
            facts.hostnames[node] = facts.settings["host_name"] = text(hostname) or ""
        self._gpus, described = {}, dict(facts.hardware)
        for key, kind, number, name, more in self._rows(
            "info_agent", "id type type_index product_name? extdata?"
        ):
            if kind == "GPU":
                self._gpus[key] = number
                described[f"GPU:{number}"] = _hardware(text(name), text(more))
        facts.hardware = described

    def records(self) -> Iterator[Record]:
        return chain(self._kernels(), self._copies(), self._regions())

    def _rows(self, table: str, columns: str) -> Iterator[Any]:
        return self._database.rows(f"rocpd_{table}{self._ending}", columns)

    def _with_events(self, table: str, columns: str) -> Iterator[Any]:
        """Each row's process, start, end, correlation id and notes, and then these columns."""
        rows = self._rows(table, f"event_id? pid start end {columns}")
        while batch := list(islice(rows, _BATCH_ROWS)):
            ids = np.array([integer(row[0]) or 0 for row in batch])
            links = self._database.look_up(f"rocpd_event{self._ending}", "stack_id?", ids)
            notes = (
                self._database.look_up(f"rocpd_event{self._ending}", "extdata?", ids)
                if table == "region"
                else {}
            )
            for event, pid, start, end, *rest in batch:
                process = self._processes.get(pid) or Process(None, 0)
                yield process, start, end, integer(links.get(event)) or NONE, notes.get(event), *rest

    def _kernels(self) -> Iterator[Record]:
        symbols = self._rows("info_kernel_symbol", "id display_name? kernel_name?")
        names = {key: text(shown) or text(mangled) for key, shown, mangled in symbols}
        lane_of = cache(records.queue_lane)
        rows = self._with_events(
            "kernel_dispatch", f"agent_id queue_id? kernel_id {'? '.join(records.SIZES)}?"
        )
        for process, start, end, link, _, agent, queue, kernel, *sizes in rows:
            label = records.dispatch_label(names.get(kernel), *sizes)
            yield start, end, lane_of(process, self._gpus.get(agent, agent), queue), label, link

    def _copies(self) -> Iterator[Record]:
        rows = self._with_events("memory_copy", "name_id src_agent_id? dst_agent_id?")
        for process, start, end, link, _, name, origin, destination in rows:
            if (gpu := self._gpus.get(origin, self._gpus.get(destination))) is not None:
                yield start, end, *records.copy_of(process, gpu, self._strings.get(name, "")), link

    def _regions(self) -> Iterator[Record]:
        lane_of = cache(thread_lane)
        for process, start, end, link, notes, thread, name in self._with_events("region", "tid name_id"):
            lane, function = (
                lane_of(process, self._threads.get(thread, thread)),
                self._strings.get(name) or "(unnamed)",
            )
            yield start, end, lane, *records.host_label(self._ranges, lane, function, _message(notes), link)


def _hardware(name: str | None, more: str | None) -> Hardware:
    with suppress(msgspec.DecodeError, RecursionError):
        stated = msgspec.json.decode(more or "{}", type=Agent).hardware
        return stated._replace(name=name or stated.name)
    return Hardware(name, "AMD")


def _message(notes: object) -> str | None:
    with suppress(msgspec.DecodeError, RecursionError):
        if isinstance(notes, str) and notes != "{}":
            return msgspec.json.decode(notes, type=_Marker).message
    return None
