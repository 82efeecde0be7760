"""The JSON results, which are one document."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

import msgspec
from msgspec.structs import astuple

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness
from profdb.model.text import decode
from profdb.readers.rocprof import records
from profdb.readers.rocprof.records import Agent, Handle, Record
from profdb.readers.shared.gpu.names import RangeNames
from profdb.readers.shared.gpu.profiles import Facts
from profdb.readers.shared.gpu.recording import Process, thread_lane


class _Correlation(msgspec.Struct, gc=False, frozen=True):
    internal: int = -1


class _Timed(msgspec.Struct, gc=False, kw_only=True):
    start_timestamp: int
    end_timestamp: int
    kind: int = 0
    operation: int = 0
    thread_id: int = 0
    correlation_id: _Correlation = _Correlation()


class _Size(msgspec.Struct, gc=False, frozen=True):
    x: int = 0
    y: int = 0
    z: int = 0


class _DispatchInfo(msgspec.Struct, gc=False):
    kernel_id: int
    agent_id: Handle
    queue_id: Handle = Handle()
    grid_size: _Size = _Size()
    workgroup_size: _Size = _Size()


class _Dispatch(_Timed, gc=False, kw_only=True):
    dispatch_info: _DispatchInfo


class _Copy(_Timed, gc=False, kw_only=True):
    src_agent_id: Handle = Handle()
    dst_agent_id: Handle = Handle()


class _Buffers(msgspec.Struct):
    kernel_dispatch: list[_Dispatch] = []
    memory_copy: list[_Copy] = []
    hip_api: list[_Timed] = []
    hsa_api: list[_Timed] = []
    rccl_api: list[_Timed] = []
    marker_api: list[_Timed] = []


class _Kind(msgspec.Struct):
    operations: list[str] = []


class _Message(msgspec.Struct, gc=False):
    key: int
    value: str


class _Strings(msgspec.Struct):
    buffer_records: list[_Kind] = []
    marker_api: list[_Message] = []


class _Symbol(msgspec.Struct, gc=False):
    kernel_id: int = 0
    kernel_name: str = ""
    formatted_kernel_name: str = ""


class _Node(msgspec.Struct, frozen=True):
    hostname: str = ""


class _Metadata(msgspec.Struct, frozen=True):
    pid: int = 0
    node: _Node = _Node()


class _Results(msgspec.Struct):
    buffer_records: _Buffers
    metadata: _Metadata = _Metadata()
    agents: list[Agent] = []
    kernel_symbols: list[_Symbol] = []
    strings: _Strings = msgspec.field(default_factory=_Strings)


class _Document(msgspec.Struct):
    processes: list[_Results] = msgspec.field(name="rocprofiler-sdk-tool")


def read(source: Source, start: re.Pattern[str]) -> Iterator[Profile]:
    facts, ranges = Facts(records.ADVICE, Richness.EXPORT), RangeNames()
    parts = (_records(results, facts, ranges) for results in _document(source, start).processes)
    return records.profiles(chain.from_iterable(parts), facts, ranges, source)


def _document(source: Source, start: re.Pattern[str]) -> _Document:
    text = decode(source.read())
    if not (found := start.search(text)):
        raise ReadError("holds no results of rocprofv3.")
    text = text[found.start() : text.rfind("}") + 1]
    try:
        return msgspec.json.decode(text, type=_Document)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ReadError(f"is damaged or cut ({str(error)[:200]}). Capture or copy it again.") from error


def _records(results: _Results, facts: Facts, ranges: RangeNames) -> Iterator[Record]:
    buffers, hostname = results.buffer_records, results.metadata.node.hostname
    process = Process(hostname, results.metadata.pid)
    facts.hostnames[hostname] = facts.settings["host_name"] = hostname
    agents = [agent for agent in results.agents if agent.type == records.GPU_AGENT]
    gpus = {agent.id: number for number, agent in enumerate(agents)}
    facts.hardware = {**facts.hardware, **{f"GPU:{gpus[agent.id]}": agent.hardware for agent in agents}}
    names = {
        each.kernel_id: each.formatted_kernel_name or each.kernel_name for each in results.kernel_symbols
    }
    functions = {
        (kind, operation): name
        for kind, listed in enumerate(results.strings.buffer_records)
        for operation, name in enumerate(listed.operations)
    }
    queue_of = cache(records.queue_lane)
    for kernel in buffers.kernel_dispatch:
        info = kernel.dispatch_info
        lane = queue_of(process, gpus.get(info.agent_id, info.agent_id.handle), info.queue_id.handle)
        yield (
            kernel.start_timestamp,
            kernel.end_timestamp,
            lane,
            records.dispatch_label(
                names.get(info.kernel_id), *astuple(info.grid_size), *astuple(info.workgroup_size)
            ),
            kernel.correlation_id.internal,
        )
    for copy in buffers.memory_copy:
        if (gpu := gpus.get(copy.src_agent_id, gpus.get(copy.dst_agent_id))) is not None:
            lane, label = records.copy_of(process, gpu, functions.get((copy.kind, copy.operation), ""))
            yield copy.start_timestamp, copy.end_timestamp, lane, label, copy.correlation_id.internal
    thread_of, messages = cache(thread_lane), {each.key: each.value for each in results.strings.marker_api}
    calls = ((call, None) for call in chain(buffers.hip_api, buffers.hsa_api, buffers.rccl_api))
    # A range is written when it ends, and a mark has no length.
    marked = sorted(buffers.marker_api, key=lambda each: each.start_timestamp)
    spans = (
        (each, messages.get(each.correlation_id.internal))
        for each in marked
        if each.end_timestamp > each.start_timestamp
    )
    for call, message in chain(calls, spans):
        lane, function = (
            thread_of(process, call.thread_id),
            functions.get((call.kind, call.operation), "(unnamed)"),
        )
        label, link = records.host_label(ranges, lane, function, message, call.correlation_id.internal)
        yield call.start_timestamp, call.end_timestamp, lane, label, link
