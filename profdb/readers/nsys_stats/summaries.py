"""Which tables hold kernels, copies and calls. Several reports can each list all of a capture's kernels."""

import re
from collections import defaultdict
from collections.abc import Iterator

from profdb.io.source import Source
from profdb.model import limits
from profdb.model.categories import COPY, category_of
from profdb.model.errors import ReadError
from profdb.model.kernels import function_name
from profdb.model.profile import CPU, Profile, Richness, digest
from profdb.model.ranks import rank_host, rank_named
from profdb.model.tables import Row
from profdb.model.timeline import Label, Role
from profdb.readers.nsys_stats.tables import Entry, Table
from profdb.readers.shared.gpu.names import RangeNames, call_label

_KERNELS, _COPIES, _CALLS = "CUDA_KERNEL", "MEMORY_OPER", "CUDA_API"
_CUDA_CALL = re.compile(r"cu(da)?[A-Z]")
_COPY = re.compile(r"\[CUDA (Unified Memory )?(memcpy|memset) ?(.*)]")


def profiles_of(tables: list[Table], source: Source) -> Iterator[Profile]:
    seen = set()
    for table in tables:
        by_kind = defaultdict(list)
        for entry in table.entries:
            by_kind[entry.category or _kind(table)].append(entry)
        for kind in (_KERNELS, _COPIES, _CALLS):
            if entries := by_kind.get(kind):
                _check_whole(table, source)
                profile = _profile(kind, entries, table.rank, source)
                if (profile.host, profile.identity) not in seen:
                    seen.add((profile.host, profile.identity))
                    yield profile
    if not seen:
        raise ReadError(
            "has no summary of kernels, copies or CUDA calls. Run `nsys stats --report cuda_gpu_kern_sum`, "
            "or ingest the SQLite export.",
            "foreign",
        )


def _kind(table: Table) -> str | None:
    """By the titles, since CSV has no heading. Ranges and the system's calls are no work of their own."""
    counted, named = table.titles[2], table.titles[-1]
    if named == "Operation" or counted == "Operations":
        return _COPIES
    if named == "Name" and counted == "Instances" and not table.entries[0].name.startswith("MPI_"):
        return _KERNELS
    return _CALLS if named == "Name" and _CUDA_CALL.match(table.entries[0].name) else None


def _check_whole(table: Table, source: Source) -> None:
    largest = max(table.entries, key=lambda entry: entry.time_ps)
    # Some versions cut a percentage to a whole number.
    if sum(entry.time_ps for entry in table.entries) * (largest.percent + 1) < largest.time_ps * 100:
        message = "has a table that lacks rows: they do not add up to 100%. Its totals are too low."
        source.report("warning", "cut", message, table.line)


def _profile(kind: str, entries: list[Entry], printing_rank: int | None, source: Source) -> Profile:
    rank = rank_named(source.path) if printing_rank is None else printing_rank
    time_ps, calls = sum(entry.time_ps for entry in entries), sum(entry.calls for entry in entries)
    if max(time_ps, calls) > limits.SPAN_PS:
        raise ReadError("is damaged: its times add up to more than 53 days.")
    profile = Profile(Richness.SUMMARY, host=None if rank is None else rank_host(rank), rank=rank)
    profile.identity = digest((kind, time_ps, calls))
    ranges = RangeNames()
    names = {_KERNELS: lambda name: _kernel(name, ranges), _COPIES: _copy, _CALLS: _call}[kind]
    profile.add(
        "op_metrics",
        (
            names(entry.name)
            | {"occurrences": entry.calls, "total_time_ps": entry.time_ps, "self_time_ps": entry.time_ps}
            for entry in entries
        ),
    )
    profile.add("devices", [{"device": "GPU", "device_type": "GPU"}])
    return profile


def _kernel(name: str, ranges: RangeNames) -> Row:
    """With the option `nvtx-name`, the innermost range and a slash stand before the kernel."""
    text, _, kernel = name.rpartition("/") if "operator" not in name.partition("/")[0] else ("", "", name)
    around = ranges.label(text, None)[0] if text else Label("")
    op = around if around.role == Role.OP else Label(kernel, op=kernel, op_type=function_name(kernel))
    layer = around.scope if around.role == Role.SCOPE else None
    return _on_gpu(op._replace(kernel=kernel)) | {
        "scope": around.scope,
        "layer": layer,
        "phase": around.phase or ("forward" if layer else None),
    }


def _copy(name: str) -> Row:
    if found := _COPY.fullmatch(name):
        direction = re.sub(r"(\w)\w+-to-(\w)\w+", r"\1to\2", found[3])
        name = f"{found[2].title()} {direction}{' (Unified)' if found[1] else ''}".strip()
    return _on_gpu(Label(name, op=name, op_type=function_name(name), kernel=name, category=COPY))


def _on_gpu(label: Label) -> Row:
    names = {"op": label.op, "op_type": label.op_type, "kernel": label.kernel, "category": category_of(label)}
    return {"side": "device", "device": "GPU", **names}


def _call(name: str) -> Row:
    label = call_label(name)
    return {
        "side": "host",
        "device": CPU,
        "op": label.op,
        "op_type": label.op_type,
        "category": label.category,
    }
