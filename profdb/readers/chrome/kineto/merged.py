"""Taking apart a trace into which a tool has merged the events of several ranks."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from profdb.io.source import Source
from profdb.model.arrays import follow, group, match, members, present
from profdb.model.problems import MERGED_RANKS
from profdb.model.ranks import rank_host, rank_named
from profdb.model.tables import MISSING, Ints
from profdb.readers.chrome.kineto.labels import is_device_work, is_host_work, is_runtime, step_number
from profdb.readers.chrome.trace import Trace

_ADVICE = "Their kernels and times may be mixed up, so its speed is not judged: ingest each rank's own file."


class _Launch(msgspec.Struct, gc=False):
    correlation: Any = None


def ranks(trace: Trace, source: Source) -> Iterator[tuple[Trace, str | None]]:
    """Each rank's trace with its host's name. That is None where the trace is whole."""
    if _repeats_steps(trace):
        source.report("warning", MERGED_RANKS, f"holds several ranks under one process id. {_ADVICE}")
    if len(processes := _host_processes(trace)) < 2:
        yield trace, None
        return
    host = np.array([processes.get(kind.pid, -1) for kind in trace.kinds])[trace.kind]
    tags = [_tag(trace, pid) for pid in processes]
    is_tagged = None not in tags and len(set(tags)) == len(tags)
    owner = _by_tag(trace, tags) if is_tagged else host
    kernels = trace.where(is_device_work)
    for tell in (_by_order, _by_launches):
        if (owner[kernels] < 0).any():
            owner = np.where(owner >= 0, owner, tell(trace, host))
    if (owner[kernels] < 0).any():
        source.report("warning", MERGED_RANKS, f"holds several ranks, but not whose each GPU is. {_ADVICE}")
        yield trace, None
        return
    names = tags if is_tagged else [f"process {pid}" for pid in processes]
    for number, events in members(np.maximum(owner, 0)):
        yield trace.part(events), names[number]


def _host_processes(trace: Trace) -> dict[str, int]:
    """The processes that each ran a model, numbered. One profiler sees only its own."""
    used = [trace.kinds[code] for code in present(trace.kind, len(trace.kinds))]
    with_ops = dict.fromkeys(kind.pid for kind in used if is_host_work(kind) and kind.cat)
    if len(with_ops) < 2:
        return {}
    launching = {kind.pid for kind in used if is_runtime(kind) and kind.pid in with_ops}
    leading = launching or {kind.pid for kind in used if step_number(kind) is not None} or with_ops
    return {pid: number for number, pid in enumerate(pid for pid in with_ops if pid in leading)}


def _repeats_steps(trace: Trace) -> bool:
    steps = trace.where(lambda kind: step_number(kind) is not None)
    steps = steps[np.lexsort((trace.start_ps[steps], trace.kind[steps]))]
    kind, start = trace.kind[steps], trace.start_ps[steps]
    return bool(((kind[1:] == kind[:-1]) & (start[1:] < (start + trace.duration_ps[steps])[:-1])).any())


def _tag(trace: Trace, pid: str) -> str | None:
    """The rank that a merging tool wrote into a process's id or name, as in `[TP01] 4711` or `RANK 1 - GPU`."""
    for name in (pid, trace.names.get(("process_name", pid), "")):
        if (rank := rank_named(name)) is not None:
            return rank_host(rank)
        if bracketed := re.match(r"\[(.+?)]", name):
            return bracketed[1]
    return None


def _by_tag(trace: Trace, tags: list[str | None]) -> Ints:
    numbers = {tag: number for number, tag in enumerate(tags)}
    owners = {pid: numbers.get(_tag(trace, pid), -1) for pid in {kind.pid for kind in trace.kinds}}
    return np.array([owners[kind.pid] for kind in trace.kinds])[trace.kind]


def _by_order(trace: Trace, host: Ints) -> Ints:
    """Where the ranks' lists were appended to each other, each rank's kernels follow its host's events."""
    known = np.flatnonzero(host >= 0)
    owner = follow(host, np.maximum.accumulate(np.where(host >= 0, np.arange(len(host)), -1)))
    are_appended = np.count_nonzero(np.diff(host[known])) == host.max()
    launching = np.unique(host[trace.where(is_runtime)])
    all_have_kernels = np.isin(launching[launching >= 0], owner[trace.where(is_device_work)]).all()
    return owner if are_appended and all_have_kernels else np.full(len(host), -1)


def _by_launches(trace: Trace, host: Ints) -> Ints:
    """A GPU belongs to the process that alone has some of its correlation ids."""
    launches, kernels = trace.where(is_runtime), trace.where(is_device_work)
    [correlation] = trace.numbers(trace.where(is_runtime, is_device_work), _Launch)
    launches = launches[(correlation[launches] != MISSING) & (host[launches] >= 0)]
    launches = launches[group(correlation[launches], host[launches])[1]]
    ids = group(correlation[launches])[0]
    launches = launches[np.bincount(ids)[ids] == 1]
    launcher = follow(host[launches], match(correlation[launches], correlation[kernels]))
    process = np.unique([kind.pid for kind in trace.kinds], return_inverse=True)[1][trace.kind]
    owners = np.full(process.max() + 1, -1)
    for gpu, own in members(process[kernels[launcher >= 0]]):
        candidates = np.unique(launcher[launcher >= 0][own])
        owners[gpu] = candidates[0] if len(candidates) == 1 else -1
    owner: Ints = owners[process]
    return owner
