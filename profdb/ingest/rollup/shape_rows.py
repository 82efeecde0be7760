"""The rows of `op_shapes`: each op's calls, by the shapes and types of their inputs."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.nesting import Events
from profdb.ingest.rollup.steps import Steps
from profdb.model.arrays import Codes, follow, group, rank_within, sum_by
from profdb.model.profile import PS_PER_NS
from profdb.model.tables import Ints, coded
from profdb.model.tensors import parse_shapes, shapes_text
from profdb.model.timeline import Role

_TIME_BITS = 38


class ShapeRows(NamedTuple):
    # For each of `Events.ops`, its row.
    row: Ints
    # For each row, one of `Events.ops` that names it.
    first: Ints
    columns: dict[str, Ints | pa.Array]


def shape_rows(events: Events, steps: Steps, identity: Ints, site: Ints, counts: Ints) -> ShapeRows:
    """For each of `Events.ops`: its row of `op_metrics`, the same without its kernel, and how often it ran."""
    call, main, described_by = _calls(events)
    time_ps = sum_by(call, events.op_self_ps, len(main))
    signatures: Codes[tuple[str, str] | None] = Codes()
    signature = np.array([signatures(label.signature) for label in events.labels], np.int32)[described_by]
    step, counts = steps.index[events.ops[main]], counts[main]
    row, first = group(identity[main], signature, (step >= 0).view(np.int8))
    in_steps = group(row, step)[1]
    known = [each or (None, None) for each in signatures.items]
    columns = {
        "shapes": coded(signature[first], [shapes for shapes, _ in known]),
        "dtypes": coded(signature[first], [dtypes or None for _, dtypes in known]),
        "steps": np.bincount(row[in_steps[step[in_steps] >= 0]], minlength=len(first)),
        "calls": sum_by(row, counts, len(first)),
        "time_ps": sum_by(row, time_ps, len(first)),
        "median_ps": _medians(row, time_ps // counts),
    }
    patterns = _patterns(events, main, site[main], step, signature, row, [shapes for shapes, _ in known])
    columns["shape_pattern"] = pa.array([patterns.get(each) for each in range(len(first))], pa.string())
    return ShapeRows(row[call], main[first], columns)


def _calls(events: Events) -> tuple[Ints, Ints, Ints]:
    """Each op event's call; and for each call, its longest event and the label that knows its shapes."""
    ops, label = events.ops, events.label[events.ops]
    kernels = np.flatnonzero(events.role[ops] == Role.KERNEL.value)
    if not len(kernels):
        return (itself := np.arange(len(ops))), itself, label
    names = np.unique([f"{each.program}/{each.op or ''}" for each in events.labels], return_inverse=True)[1]
    track = events.timeline.track[ops[kernels]]
    kernels = kernels[np.lexsort((events.start_ps[ops[kernels]], track))]
    launcher, own = events.op_around(ops[kernels]), label[kernels]
    is_unnamed = np.array([each.op is None for each in events.labels])[own]
    is_launched = (launcher >= 0) & (is_unnamed | (names[follow(events.label, launcher)] == names[own]))
    # A compiled instruction has no op on the host. Its kernels follow each other, until the first comes again.
    kernel_name = np.unique([each.name for each in events.labels], return_inverse=True)[1][own]
    opens = np.append(True, (np.diff(names[own]) != 0) | (np.diff(np.sort(track)) != 0)) | is_unnamed
    opens |= kernel_name == kernel_name[opens][np.cumsum(opens) - 1]
    key = np.arange(len(ops))
    key[kernels] = np.where(
        is_launched, len(ops) + launcher.astype(np.int64), kernels[opens][np.cumsum(opens) - 1]
    )
    described_by = label.copy()
    described_by[kernels[is_launched]] = events.label[launcher[is_launched]]
    call = group(key, events.unit(ops))[0]
    by_length = np.argsort(-events.op_self_ps, kind="stable")
    main = np.empty(call.max() + 1, np.int64)
    longest = by_length[group(call[by_length])[1]]
    main[call[longest]] = longest
    return call, main, described_by[main]


def _medians(row: Ints, time_ps: Ints) -> Ints:
    """One sort of a key that holds both is much faster than sorting by two columns."""
    most = 2**_TIME_BITS - 1
    ordered = np.sort(row.astype(np.int64) << _TIME_BITS | np.minimum(time_ps // PS_PER_NS, most)) & most
    ends = np.cumsum(lengths := np.bincount(row))
    middles: Ints = ordered[ends - lengths + (lengths - 1) // 2] + ordered[ends - lengths + lengths // 2]
    return middles * PS_PER_NS // 2


def _patterns(
    events: Events, main: Ints, site: Ints, step: Ints, signature: Ints, row: Ints, shapes: list[str | None]
) -> dict[int, str]:
    """By row: its shapes with a star for each size in which the same call differs from step to step."""
    if (len(shapes) < 2) or step.max() < 1:
        return {}
    # A site whose every form runs in all its steps has nothing ragged.
    stepped = np.flatnonzero(step >= 0)
    site_step, first = group(site[stepped], step[stepped])
    steps_of_site = np.bincount(site[stepped[first]])
    form, form_first = group(site[stepped], signature[stepped])
    steps_of_form = np.bincount(form[group(form, step[stepped])[1]])
    varies = np.zeros(len(steps_of_site), np.bool_)
    varies[site[stepped[form_first]][steps_of_form < steps_of_site[site[stepped[form_first]]]]] = True
    # Calls can be paired by their order only among the steps that make equally many.
    chosen = np.flatnonzero(varies[site[stepped]])
    chosen = chosen[np.argsort(events.start_ps[events.ops[main[stepped[chosen]]]], kind="stable")]
    calls, site_step = stepped[chosen], site_step[chosen]
    slot = group(site[calls], np.bincount(site_step)[site_step], rank_within(site_step))[0]
    rows_of_slot: dict[int, dict[int, str]] = defaultdict(dict)
    for at in group(slot, row[calls])[1].tolist():
        rows_of_slot[int(slot[at])][int(row[calls[at]])] = shapes[signature[calls[at]]] or ""
    patterns: dict[int, str] = {}
    for rows in rows_of_slot.values():
        if pattern := _pattern(set(rows.values())):
            patterns |= {
                each: max(pattern, patterns.get(each, ""), key=lambda text: text.count("*")) for each in rows
            }
    return patterns


def _pattern(texts: set[str]) -> str | None:
    variants = list(map(parse_shapes, texts))
    if len(variants) < 2 or len({tuple(map(len, shapes)) for shapes in variants}) > 1:
        return None
    return shapes_text(
        [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*tensor, strict=True)]
        for tensor in zip(*variants, strict=True)
    )
