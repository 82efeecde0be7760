"""The rows of `op_metrics`, `op_steps` and `op_shapes`."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.ops.layer_spans import layer_span_tables
from profdb.ingest.rollup.ops.shape_rows import shape_rows
from profdb.ingest.rollup.timeline.attribution import Attribution, Identity
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import HOST, Steps
from profdb.io.paging import paged
from profdb.model.arrays import (
    Codes,
    Cover,
    blocks,
    follow,
    group,
    large_blocks,
    large_blocks_of,
    look_up,
    present,
    sum_by,
    where,
)
from profdb.model.categories import category_of
from profdb.model.kernel_families import number_type_of
from profdb.model.kernels import function_name
from profdb.model.schema import COLUMNS, INTEGER, OP_IDENTITY, OTHER, TABLES
from profdb.model.tables import Floats, Ints, coded, from_columns, nullable, pick, text_codes, with_columns
from profdb.model.timeline import NONE, Label, Role, no_links

_IDENTITY = ("device", "side", *OP_IDENTITY.split(), "recomputed")
# Several tables ask for the same ops, and a long timeline asks for each block. This many take about 20 MB.
_MOST_REMEMBERED = 2**16


class _Work(NamedTuple):
    """Events that hold time, as parallel columns."""

    event: Ints
    self_ps: Ints
    costs: Ints


def op_tables(events: Events, places: Attribution, steps: Steps) -> Iterator[tuple[str, pa.Table]]:
    """A table can come in several batches."""
    ops, (spans, span_ps) = len(events.ops), _time_between_ops(events, steps)
    if not ops + len(spans):
        return
    events.release_memory()
    work = _Work(
        paged(np.concatenate((events.ops, spans), dtype=events.ops.dtype)),
        paged(np.concatenate((events.op_self_ps, span_ps))),
        paged(np.concatenate((places.costs, no_links(len(spans))))),
    )
    events.release_memory()
    identities, row = _identify(events, places, work.event)
    row = paged(row)
    events.release_memory()
    occurrences = events.timeline.occurrences
    counts = np.ones(len(row), np.int8) if occurrences is None else np.maximum(occurrences[work.event], 1)
    names = from_columns(
        len(identities),
        {name: list(texts) for name, texts in zip(_IDENTITY, zip(*identities, strict=True), strict=True)},
    )
    totals = {
        "occurrences": sum_by(row, counts, len(names)),
        "total_time_ps": sum_by(row[:ops], look_up(events.duration_ps, events.ops), len(names))
        + sum_by(row[ops:], span_ps, len(names)),
        "self_time_ps": sum_by(row, work.self_ps, len(names)),
        **_costs(events.labels, work.costs, counts, row, len(names)),
        **_normalized_time(events, work, row, len(names)),
    }
    if (waited_ps := events.timeline.waited_ps) is not None:
        totals["total_time_ps"] += sum_by(row[:ops], look_up(waited_ps, events.ops), len(names))
    yield "op_metrics", with_columns(names, totals)
    for batch in layer_span_tables(events, steps, names, row):
        yield "layer_spans", batch
    shapes, shape_row = _by_shape(events, steps, places, counts[:ops], row[:ops], names)
    yield "op_shapes", shapes
    shape_row = paged(np.concatenate((shape_row, no_links(len(spans))), dtype=np.int32))
    events.release_memory()
    for chosen in _in_whole_steps(look_up(steps.index, work.event)):
        own = _Work(*(column[chosen] for column in work))
        yield (
            "op_steps",
            _per_step(events, steps, own, counts[chosen], (names, row[chosen]), (shapes, shape_row[chosen])),
        )
        events.release_memory()


def _time_between_ops(events: Events, steps: Steps) -> tuple[Ints, Ints]:
    """Host steps and annotations, and the time in each during which no op ran, on any thread."""
    host_ops = events.ops[~events.on_device[events.ops]]
    is_span = events.with_role(Role.SCOPE) & ~events.on_device
    if HOST in steps.marks and len(markers := steps.marks[HOST].events):
        # Other threads' spans run at the same time as the step, which already holds that time.
        is_span[is_span] = np.isin(events.timeline.track[is_span], events.timeline.track[markers])
        is_span[markers] = True
    is_span[events.ops] = False
    if not len(host_ops):
        is_span[:] = False
    spans = np.flatnonzero(is_span)
    if not len(spans):
        return spans, spans
    # Ops inside others add nothing.
    host_ops = host_ops[follow(events.role, look_up(events.parent, host_ops)) != Role.OP.value]
    extent = paged(look_up(events.start_ps, host_ops)), paged(events.end_ps(host_ops))
    del host_ops
    events.release_memory()
    idle = events.duration_ps[spans] - Cover(*extent).within(events.start_ps[spans], events.end_ps(spans))
    own = events.exclusive(is_span, idle)
    return spans[own > 0], own[own > 0]


def _identify(events: Events, places: Attribution, work: Ints) -> tuple[list[Identity], Ints]:
    """The distinct ops, and which of them each piece of work is."""
    label, unit, context = look_up(events.label, work), events.unit(work), look_up(places.context, work)
    inherits = look_up(
        np.array([each.role == Role.KERNEL and each.op is None for each in events.labels]), label
    )
    launcher = np.broadcast_to(np.int32(NONE), len(work))
    if inherits.any():
        launcher = follow(events.label, events.launching_op(np.where(inherits, work, NONE)))
    keys = unit, label, launcher, context, places.line_codes(work)
    groups, first = group(*keys)
    identities: Codes[Identity] = Codes()
    codes = []
    as_op = cache(lambda own, by: _as_op(events.labels[own], events.labels[by] if by >= 0 else None))
    for key in zip(*(column[first].tolist() for column in keys), strict=True):
        if (identity := places.identities.get(key)) is None:
            its_unit, its_label, its_launcher, its_context, its_line = key
            op = as_op(its_label, its_launcher)
            identity = *events.units[its_unit], *_identity(op, places, its_context, its_line)
            if len(places.identities) < _MOST_REMEMBERED:
                places.identities[key] = identity
        codes.append(identities(identity))
    return identities.items, look_up(np.array(codes, np.int32), groups)


def _identity(op: Label, places: Attribution, context: int, line: int) -> Identity:
    """Without its device and side."""
    scope, place = places.place(op, context)
    source_line = op.source_line or (None if op.op == OTHER else places.source_line(line))
    names = op.program, op.op, op.op_type, op.kernel, op.category, op.duplicate_group
    return *names, scope, *place[:2], source_line, place.recomputed


def _as_op(label: Label, launcher: Label | None) -> Label:
    if label.role not in (Role.OP, Role.KERNEL, Role.RUNTIME):
        if label.phase == "input":
            return Label(label.name, op=label.name, op_type=label.name, category="input")
        return Label(label.name, op=OTHER, op_type=OTHER, category=OTHER)
    if label.role == Role.KERNEL and label.op is None:
        if launcher is None:
            label = label._replace(op=label.name, op_type=label.op_type or function_name(label.name))
        else:
            label = label._replace(op=launcher.op, op_type=launcher.op_type, scope=launcher.scope)
    return label._replace(category=category_of(label))


def op_names(
    events: Events, places: Attribution, work: Ints, more: tuple[str, ...] = ()
) -> tuple[pa.Table, Ints]:
    """The distinct ops among these events, named as in `op_metrics`, and which of them each event is."""
    identities, row = _identify(events, places, work)
    columns = {
        name: [each[_IDENTITY.index(name)] for each in identities]
        for name in ("op", "kernel", "layer", "phase", "source_line", *more)
    }
    return from_columns(len(identities), columns), row


def _costs(
    labels: list[Label], costs: Ints, counts: Ints, row: Ints, length: int, only: tuple[str, ...] = ()
) -> dict[str, pa.Array]:
    """Each cost's sum by row; NULL in the rows that carry none."""
    per_label: dict[str, Floats] = {}
    for code in present(costs, len(labels)):
        for name, amount in labels[code].costs:
            if name in only or not only:
                if name not in per_label:
                    # The extra last slot is for NONE.
                    per_label[name] = np.full(len(labels) + 1, np.nan)
                per_label[name][code] = amount
    sums = {}
    for name, amounts in per_label.items():
        total, is_known = np.zeros(length), np.zeros(length, np.bool_)
        for part in blocks(len(costs)):
            own = amounts.take(costs[part])
            known = where(~np.isnan(own))
            np.add.at(total, rows := row[part].take(known), own.take(known) * counts[part].take(known))
            is_known[rows] = True
        total[~is_known] = np.nan
        sums[name] = (
            nullable(total).cast(pa.int64(), safe=False) if COLUMNS[name].type == INTEGER else nullable(total)
        )
    return sums


def _normalized_time(events: Events, work: _Work, row: Ints, length: int) -> dict[str, Ints]:
    if events.timeline.clock_scale is None:
        return {}
    scale = np.nan_to_num(events.timeline.clock_scale[work.event], nan=1.0)
    return {"normalized_time_ps": sum_by(row, (work.self_ps * scale).astype(np.int64), length)}


def _in_whole_steps(step: Ints) -> Iterator[Ints]:
    """The positions of the work, in blocks that cut no step. What lies outside the steps comes last."""
    if len(list(large_blocks(len(step)))) == 1:
        yield np.arange(len(step))
        return
    stepped = step >= 0
    if stepped.any():
        for part in large_blocks_of(np.cumsum(sum_by(step[stepped], stepped[stepped], int(step.max()) + 1))):
            yield where((step >= part.start) & (step < part.stop))
    outside = where(~stepped)
    yield from (outside[part] for part in large_blocks(len(outside)) if len(outside))


def _per_step(
    events: Events,
    steps: Steps,
    work: _Work,
    counts: Ints,
    ops: tuple[pa.Table, Ints],
    forms: tuple[pa.Table, Ints],
) -> pa.Table:
    """`ops` and `forms` are the rows of `op_metrics` and of `op_shapes`, each with the row of every piece of work."""
    (names, row), (shapes, shape_row) = ops, forms
    launches: Codes[tuple[tuple[str, str] | None, bool]] = Codes()
    of_label = np.array(
        [launches((label.dimensions, label.is_replayed)) for label in events.labels], np.int32
    )
    launch = look_up(of_label, look_up(events.label, work.event))
    groups, first = group(steps.index[work.event], row, shape_row, launch)
    kept = names.select([name for name in _IDENTITY if name in TABLES["op_steps"].columns]).take(row[first])
    dimensions, is_replayed = zip(*launches.items, strict=True)
    columns = {
        "step": steps.number_of(work.event[first]),
        "occurrences": sum_by(groups, counts, len(first)),
        "self_time_ps": sum_by(groups, work.self_ps, len(first)),
        "grid": coded(launch[first], [each and each[0] for each in dimensions]),
        "block": coded(launch[first], [each and each[1] for each in dimensions]),
        "is_replayed": pa.array(np.array(is_replayed)[launch[first]]),
        "number_type": _number_types(kept),
        **_costs(events.labels, work.costs, counts, groups, len(first), only=("flops", "bytes_accessed")),
    }
    for name in ("shapes", "dtypes", "shape_pattern") if len(shapes) else ():
        columns[name] = pick(shapes[name].combine_chunks(), shape_row[first])
    return with_columns(kept, columns)


def _number_types(rows: pa.Table) -> pa.Array:
    codes, kernels = text_codes(rows["kernel"])
    return coded(codes, list(map(number_type_of, kernels)))


def _by_shape(
    events: Events, steps: Steps, places: Attribution, counts: Ints, row: Ints, names: pa.Table
) -> tuple[pa.Table, Ints]:
    """The rows of `op_shapes`, and the row of each of `Events.ops`."""
    if not len(row):
        return pa.table({}), row
    site = group(
        *(text_codes(names[name])[0] for name in ("device", "side", "program", "op", "layer", "phase"))
    )[0]
    found = shape_rows(events, steps, row, site, counts)
    kept = names.select([name for name in _IDENTITY if name in TABLES["op_shapes"].columns]).take(
        row[found.first]
    )
    costs = _costs(events.labels, places.costs, counts, found.row, len(found.first))
    return with_columns(kept, found.columns | costs | {"number_type": _number_types(kept)}), found.row
