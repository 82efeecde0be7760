"""From a table's rows to op totals. An op and its kernels are both rows, and only one of them may count."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from profdb.io.source import Source
from profdb.model import limits
from profdb.model.annotations import annotation_label, is_op_name, op_label
from profdb.model.categories import infer_category
from profdb.model.errors import ReadError
from profdb.model.kernels import function_name
from profdb.model.profile import CPU, Profile, Richness, digest, settings
from profdb.model.ranks import rank_host, rank_named
from profdb.model.schema import OTHER
from profdb.model.tables import Row
from profdb.model.tensors import MOST_SHOWN
from profdb.model.units import percent_text
from profdb.readers.key_averages.tables import Entry, Table

_STEP = "ProfilerStep"
# The profiler can credit these with the time of kernels that an op holds too.
_NO_OP = re.compile(
    r"(cuda|cu|hip|ur|ze)[A-Z]|Activity Buffer Request|Command Buffer Full|Runtime Triggered Module Loading|"
    r"Lazy Function Loading|Unrecognized$|Buffer Flush$"
)
_KERNEL_LIKE = re.compile(r"[<(]|kernel|gemm|mem(cpy|set)|^triton_|nvjet|^cijk|\.\.\.$", re.IGNORECASE)
_SHAPE = re.compile(r"\[\d{1,18}(?:, ?\d{1,18})*]")
# Cells have at least four digits.
_ROUNDING = 1e-3


def profiles_of(tables: list[Table], source: Source) -> Iterator[Profile]:
    """Tables with the same totals show one capture, sorted or grouped in other ways."""
    captures: dict[tuple[int | None, ...], list[Table]] = defaultdict(list)
    for table in tables:
        captures[table.rank, table.host_ps, table.device_ps].append(table)
    if max(Counter(rank for rank, *_ in captures).values()) > 1:
        source.report(
            "info", "several_reports", f"has the tables of {len(captures)} captures, which are added up."
        )
    for same in captures.values():
        yield _profile(same[0], _most_telling(same), source)


def _most_telling(tables: list[Table]) -> list[Entry]:
    """Tables with the same columns complete each other. Of the others, the one that explains most time."""
    by_titles: dict[str, Counter[Entry]] = defaultdict(Counter)
    for table in tables:
        by_titles[table.titles] |= Counter(table.entries)
    listed = {titles: list(entries.elements()) for titles, entries in by_titles.items()}
    explained = {
        titles: sum(entry.device_self if tables[0].device else entry.host_self for entry in entries)
        * (1.1 if "Input Shapes" in titles else 1)
        for titles, entries in listed.items()
    }
    return listed[max(explained, key=explained.__getitem__)]


def _profile(table: Table, entries: list[Entry], source: Source) -> Profile:
    rank = rank_named(source.path) if table.rank is None else table.rank
    profile = Profile(Richness.REPORT, "pytorch", None if rank is None else rank_host(rank), rank=rank)
    profile.identity = digest((table.host_ps, table.device_ps) if table.host_ps else entries)
    if table.host_ps is None or (table.device and table.device_ps is None):
        source.report(
            "warning", "cut", "has a table without its totals, so unlisted time is missing.", table.line
        )
    on_host = [entry for entry in entries if entry.host_total or entry.host_self or not entry.device_self]
    # `[memory]` holds the allocations outside all ops.
    rows = [_host_row(entry, bool(table.device)) for entry in on_host if entry.name != "[memory]"]
    rows = _completed(rows, table.host_ps, {"side": "host", "device": CPU}, source)
    device = {"CUDA": "GPU", None: CPU}.get(table.device, table.device)
    if table.device:
        on_device = _device_rows(entries, on_host, table.device_ps)
        rows += _completed(on_device, table.device_ps, {"side": "device", "device": device}, source)
    elif any(entry.device_total for entry in entries):
        message = "has a table from before PyTorch 1.7, whose GPU times include nested ops. Only CPU times are read."
        source.report("warning", "skipped", message, table.line)
    profile.add(
        "op_metrics", ({name: value for name, value in row.items() if name != "shapes"} for row in rows)
    )
    if any(row.get("shapes") for row in rows):
        profile.add("op_shapes", (_shape_row(row) for row in rows if row["op"] != OTHER))
    profile.add("devices", [{"device": device, "device_type": device}])
    steps = sum(entry.calls for entry in on_host if entry.name.startswith(_STEP))
    profile.describe(settings({"profiled_steps": steps or None}))
    return profile


def _op_row(entry: Entry) -> Row:
    label = op_label(entry.name) if is_op_name(entry.name) else annotation_label(entry.name)
    name = OTHER if entry.name.startswith(_STEP) else entry.name
    row = {"op": name, "op_type": name, "phase": label.phase, "occurrences": entry.calls}
    row["shapes"] = _shapes(entry.shapes)
    return row | {"category": OTHER if name == OTHER else infer_category(name, None)}


def _shapes(cell: str | None) -> str | None:
    """None for a cell that was cut. An argument that is no tensor has an empty shape."""
    if not cell or cell.count("[") != cell.count("]"):
        return None
    return " ".join(shape.replace(" ", "") for shape in _SHAPE.findall(cell)[:MOST_SHOWN]) or None


def _shape_row(row: Row) -> Row:
    names = ("side", "device", "op", "op_type", "kernel", "category", "phase", "shapes", "flops")
    totals = {"calls": row["occurrences"], "time_ps": row["self_time_ps"], "steps": 0}
    median_ps = row["self_time_ps"] // max(row["occurrences"], 1)
    return {name: row.get(name) for name in names} | totals | {"median_ps": median_ps}


def _host_row(entry: Entry, has_device: bool) -> Row:
    return _op_row(entry) | {
        "self_time_ps": entry.host_self,
        "total_time_ps": entry.host_total,
        "residual_bytes": entry.host_bytes,
        "flops": None if has_device and entry.device_total else entry.flops,
    }


def _device_rows(entries: list[Entry], on_host: list[Entry], total_ps: int | None) -> list[Row]:
    """By op, which tells more, unless ops hold much less of the time than kernels do, or too much."""
    ops = [entry for entry in on_host if entry.device_self and not _NO_OP.match(entry.name)]
    kernels = _kernels(entries, {entry.name for entry in on_host}, total_ps)
    ops_ps, kernels_ps = (sum(entry.device_self for entry in each) for each in (ops, kernels))
    if kernels and (ops_ps < kernels_ps / 2 or ops_ps > (total_ps or ops_ps) * (1 + _ROUNDING)):
        return [_kernel_row(entry) for entry in kernels]
    return [
        _op_row(entry)
        | {
            "self_time_ps": entry.device_self,
            "total_time_ps": entry.device_self,
            "residual_bytes": entry.device_bytes,
            "flops": entry.flops,
        }
        for entry in ops
    ]


def _kernels(entries: list[Entry], host_names: set[str], total_ps: int | None) -> list[Entry]:
    """An annotation has a second row for its span on the device, which looks like a kernel's."""
    own = [entry for entry in entries if entry.device_self and not (entry.host_total or entry.host_self)]
    sure = [entry for entry in own if _KERNEL_LIKE.search(entry.name) and not _is_annotation(entry.name)]
    doubtful = [
        entry
        for entry in own
        if not (_KERNEL_LIKE.search(entry.name) or entry.name in host_names or _is_annotation(entry.name))
    ]
    room_ps = (total_ps or 2**63) * (1 + _ROUNDING) - sum(entry.device_self for entry in sure)
    for entry in sorted(doubtful, key=lambda entry: entry.device_self):
        if (room_ps := room_ps - entry.device_self) >= 0:
            sure.append(entry)
    return sure


def _is_annotation(name: str) -> bool:
    return (
        bool(name.startswith((_STEP, "enumerate(")) or re.match(r"[a-z]+:\w", name))
        or not annotation_label(name).scope
    )


def _kernel_row(entry: Entry) -> Row:
    op_type = function_name(entry.name)
    names = {
        "op": entry.name,
        "op_type": op_type,
        "kernel": entry.name,
        "category": infer_category(op_type, entry.name),
    }
    return names | {
        "occurrences": entry.calls,
        "self_time_ps": entry.device_self,
        "total_time_ps": entry.device_self,
    }


def _completed(rows: list[Row], total_ps: int | None, place: Row, source: Source) -> list[Row]:
    """With the time of the rows past `row_limit` as `(other)`."""
    listed_ps = sum(row["self_time_ps"] for row in rows)
    if listed_ps > limits.SPAN_PS:
        raise ReadError("is damaged: its times add up to more than 53 days.")
    unlisted = 1 - listed_ps / total_ps if total_ps else 0
    if unlisted > _ROUNDING / 2 and total_ps:
        rest_ps = total_ps - listed_ps
        rows = [
            *rows,
            {
                "op": OTHER,
                "op_type": OTHER,
                "category": OTHER,
                "self_time_ps": rest_ps,
                "total_time_ps": rest_ps,
            },
        ]
    if unlisted > 0.05:
        message = (
            f"lists {percent_text(1 - unlisted)} of the {place['side']}'s time, and the rest is {OTHER}. "
            "Print the table with row_limit=-1 to see it all."
        )
        source.report("info", "partial", message)
    elif unlisted < -2 * _ROUNDING:
        source.report(
            "warning", "implausible_total", f"has rows whose {place['side']} time exceeds the table's total."
        )
    return [row | place for row in rows]
