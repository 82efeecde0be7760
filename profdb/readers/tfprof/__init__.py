"""tfprof's text reports, in the op, scope, graph and code views."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import CPU, Profile, Richness, digest
from profdb.model.schema import OTHER
from profdb.model.tables import Row as Columns
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.names import device_name
from profdb.readers.tfprof.table import LEGEND, Amount, Row, Table, tables

_FRAME = re.compile(r"(.+?:\d+)(:|$)")
_NOT_A_TYPE = ("/", "_kTFScopeParent", "_trainable_variables")


class _View(IntEnum):
    """From the poorest to the richest."""

    CODE = 0
    OP = 1
    GRAPH = 2
    SCOPE = 3


def _read(source: Source) -> Iterator[Profile]:
    views: dict[_View, list[Columns]] = defaultdict(list)
    for table in tables(source):
        view = _view(table)
        views[view] += _tree_ops(table, view) if table.is_tree else _type_ops(table)
    if not any(views.values()):
        raise ReadError("is empty: its tfprof report has no rows. Was the step run with FULL_TRACE?", "empty")
    for view, ops in views.items():
        if not ops:
            continue
        times = sorted((op["op"], op["self_time_ps"]) for op in ops if op.get("self_time_ps"))
        profile = Profile(Richness.REPORT + view, "tensorflow", identity=digest((view, times or ops)))
        profile.add("op_metrics", ops)
        yield profile


def _view(table: Table) -> _View:
    if not table.is_tree:
        return _View.OP
    if any(_FRAME.match(row.name) for row in table.rows[1:2]):
        return _View.CODE
    nested = all(
        row.name.startswith(f"{above[-1].name}/") for row, above in _with_ancestors(table) if len(above) > 1
    )
    return _View.SCOPE if nested else _View.GRAPH


def _with_ancestors(table: Table) -> Iterator[tuple[Row, list[Row]]]:
    above: list[Row] = []
    for row in table.rows:
        while above and above[-1].depth >= row.depth:
            above.pop()
        yield row, above
        above.append(row)


def _type_ops(table: Table) -> Iterator[Columns]:
    for row in table.rows:
        yield from _ops(row, _values(row.own), {"op": row.name, "op_type": row.name})
    hidden = {}
    for measure in table.rows[0].own if table.rows else ():
        listed, share = (
            sum(values)
            for values in zip(*((r.own[measure].value, r.share[measure]) for r in table.rows), strict=True)
        )
        # Each share is rounded, so only a larger gap shows that rows were filtered out or cut off.
        if 0 < share < 99.9 - 0.005 * len(table.rows):
            hidden[measure] = round(listed * (100 - share) / share)
    yield from _ops(Row(OTHER), hidden, {"op": OTHER, "op_type": OTHER, "category": OTHER})


def _tree_ops(table: Table, view: _View) -> Iterator[Columns]:
    children: dict[int, list[Row]] = defaultdict(list)
    for row, above in _with_ancestors(table):
        children[id(above[-1]) if above else 0].append(row)
    if view == _View.CODE:
        yield from _frame_ops(table, children)
        return
    # The graph view can show a node under each of its consumers.
    nodes = list({row.name: row for row in reversed(table.rows[1:])}.values())[::-1]
    for row in nodes:
        op_type = next(
            (name for name in row.op_types.split("|") if name and not name.startswith(_NOT_A_TYPE)), None
        )
        if op_type or any(_values(row.own).values()) or row.counts.get("occurrences"):
            yield from _ops(row, _values(row.own), {"op": row.name, "op_type": op_type, "scope": row.name})
    other = {"op": OTHER, "op_type": OTHER, "category": OTHER}
    if view == _View.GRAPH:
        yield from _ops(Row(OTHER), _rest(table.rows[0], [row.own for row in nodes]), other)
        return
    for row in table.rows:
        rest = _rest(row, [row.own, *(child.total for child in children[id(row)])])
        yield from _ops(Row(OTHER), rest, other | {"scope": f"{row.name}/{OTHER}" if row.depth else None})


def _frame_ops(table: Table, children: dict[int, list[Row]]) -> Iterator[Columns]:
    for row, above in _with_ancestors(table):
        rest = _rest(row, [child.total for child in children[id(row)]])
        frame = _FRAME.match(row.name)
        path = "/".join(each.name for each in [*above[1:], row][-64:])
        names = {"op": row.name, "scope": path, "source_line": frame[1]} if frame else {"op": OTHER}
        # Frames are no layers.
        yield from _ops(Row(row.name), rest, names | {"layer": None})


def _values(amounts: dict[str, Amount]) -> dict[str, int]:
    return {measure: amount.value for measure, amount in amounts.items()}


def _rest(row: Row, parts: list[dict[str, Amount]]) -> dict[str, int]:
    """What the row's totals hold beyond these parts, where rounding cannot explain it."""
    rest = {}
    for measure, total in row.total.items():
        amounts = [part[measure] for part in parts if measure in part]
        left = total.value - sum(amount.value for amount in amounts)
        if left > (total.error + sum(amount.error for amount in amounts) if amounts else 0):
            rest[measure] = left
    return rest


def _ops(row: Row, values: dict[str, int], names: Mapping[str, str | None]) -> Iterator[Columns]:
    """One row for each side that did work. Memory and counts go with the first."""
    if not values and not row.counts:
        return
    values = dict(values)
    total, device_ps, host_ps = (values.pop(name, None) for name in ("time", "device", "host"))
    if host_ps is None and total is not None:
        host_ps = max(total - (device_ps or 0), 0)
    elif device_ps is None and total is not None and host_ps is not None and row.name != OTHER:
        device_ps = total - host_ps
    accelerator = device_name(row.devices)
    sides: list[tuple[str, str, int | None]] = (
        [("device", accelerator if accelerator not in (None, CPU) else "GPU", device_ps)] if device_ps else []
    )
    sides += [("host", CPU, host_ps)] if host_ps or not sides else []
    once = values | {"defined_count": row.counts.get("defined_count")}
    for side, device, time_ps in sides:
        times = {
            "self_time_ps": time_ps,
            "total_time_ps": time_ps,
            "occurrences": row.counts.get("occurrences"),
        }
        yield {"side": side, "device": device, **names, **times, **once}
        once = {}


READERS = [
    Reader(
        "tfprof",
        "tfprof's text reports, alone or in a log.",
        _read,
        recognises=lambda source: LEGEND.search(source.head_text),
        finds_inside=LEGEND,
    )
]
