"""The rows of `op_shapes`: each op's calls, by the shapes and types of their inputs."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.io.paging import paged
from profdb.model.arrays import (
    Codes,
    by_blocks,
    follow,
    group,
    is_among,
    look_up,
    nearest_from,
    rank_within,
    sum_by,
    where,
)
from profdb.model.profile import PS_PER_NS
from profdb.model.tables import Ints, coded
from profdb.model.tensors import parse_shapes, shapes_text
from profdb.model.timeline import Role

_TIME_BITS = 38
_TAKES_INPUT = re.compile(r"aten::(embedding|conv\dd|_?convolution)")


class ShapeRows(NamedTuple):
    # For each of `Events.ops`, its row.
    row: Ints
    # For each row, one of `Events.ops` that names it.
    first: Ints
    columns: dict[str, Any]


def shape_rows(events: Events, steps: Steps, identity: Ints, site: Ints, counts: Ints) -> ShapeRows:
    """For each of `Events.ops`, its row of `op_metrics` and how often it ran.

    `site` numbers those rows without their kernels.
    """
    call, main, described_by = _calls(events)
    event, time_ps = events.ops, events.op_self_ps
    if call is not None and main is not None:
        call, main, described_by = paged(call), paged(main), paged(described_by)
        events.release_memory()
        time_ps = paged(sum_by(call, time_ps, len(main)))
        event, identity, counts = (paged(look_up(each, main)) for each in (event, identity, counts))
        events.release_memory()
    signatures: Codes[tuple[str, str] | None] = Codes()
    codes = [signatures(label.signature) for label in events.labels]
    signature, step = look_up(np.array(codes, np.int32), described_by), look_up(steps.index, event)
    del described_by
    events.release_memory()
    row, first = group(identity, signature, (step >= 0).view(np.int8))
    in_steps = group(row, step)[1]
    known = [each or (None, None) for each in signatures.items]
    columns = {
        "shapes": coded(signature[first], [shapes for shapes, _ in known]),
        "dtypes": coded(signature[first], [dtypes or None for _, dtypes in known]),
        "steps": np.bincount(row[in_steps[step[in_steps] >= 0]], minlength=len(first)),
        "calls": sum_by(row, counts, len(first)),
        "time_ps": sum_by(row, time_ps, len(first)),
    }
    del in_steps
    if len(wrappers := _wrapping_calls(events)):
        columns["wrapping_calls"] = sum_by(row, is_among(event, wrappers.astype(event.dtype)), len(first))
    columns["median_ps"] = _medians(row, time_ps, counts, len(first))
    # Only a site with several forms, not all of which run in all its steps, can be ragged.
    of_row = site[identity[first]]
    forms = np.bincount(of_row[group(of_row, signature[first])[1]])
    is_steady = (columns["steps"] == len(steps.numbers)) | (step[first] < 0)
    may_vary = (forms > 1) & (np.bincount(of_row, ~is_steady) > 0)
    own = where(look_up(may_vary[of_row], row) & (step >= 0))
    patterns = _patterns(
        events.start_ps[event[own]],
        of_row[row[own]],
        step[own],
        signature[own],
        row[own],
        [shapes for shapes, _ in known],
    )
    columns["shape_pattern"] = [patterns.get(each) for each in range(len(first))]
    return (
        ShapeRows(row, first, columns)
        if call is None or main is None
        else ShapeRows(row[call], main[first], columns)
    )


def _wrapping_calls(events: Events) -> Ints:
    """The calls that take a model's input and hand it to the same op again, as DTensor and autocast do."""
    names = {
        label.name for label in events.labels if label.role == Role.OP and _TAKES_INPUT.fullmatch(label.name)
    }
    found = [np.zeros(0, np.int64)]
    for name in names:
        is_call = events.labelled(lambda label, name=name: label.name == name)  # type: ignore[misc]
        around = nearest_from(events.parent[is_call], events.parent, is_call)
        found.append(around[around >= 0])
    return np.concatenate(found)


def _calls(events: Events) -> tuple[Ints | None, Ints | None, Ints]:
    """Each op event's call; and for each call, its longest event and the label that knows its shapes.

    Without kernels, each event is a call of its own, and the first two are None.
    """
    ops, label = events.ops, look_up(events.label, events.ops)
    kernels = where(look_up(events.role, ops) == Role.KERNEL.value)
    if not len(kernels):
        return None, None, label
    names = _codes(f"{each.program}/{each.op or ''}" for each in events.labels)
    track = events.timeline.track[ops[kernels]]
    kernels = kernels[np.lexsort((events.start_ps[ops[kernels]], track))]
    events.release_memory()
    launcher, own = events.launching_op(ops[kernels]), label[kernels]
    events.release_memory()
    is_unnamed = np.array([each.op is None for each in events.labels])[own]
    is_launched = (launcher >= 0) & (is_unnamed | (names[follow(events.label, launcher)] == names[own]))
    # A compiled instruction has no op on the host. Its kernels follow each other, until the first comes again.
    kernel_name = _codes(each.name for each in events.labels)[own]
    opens = np.append(True, (np.diff(names[own]) != 0) | (np.diff(np.sort(track)) != 0)) | is_unnamed
    opens |= kernel_name == kernel_name[opens][np.cumsum(opens) - 1]
    # The capture of a graph has shown which of its kernels are one call.
    is_replayed, continues = np.array([(each.is_replayed, each.continues_call) for each in events.labels])[
        own
    ].T
    opens[1:] = np.where(is_replayed, ~continues, opens)[1:]
    key = np.where(is_launched, len(ops) + launcher.astype(np.int64), kernels[opens][np.cumsum(opens) - 1])
    label[kernels[is_launched]] = events.label[launcher[is_launched]]
    listed = np.argsort(kernels)
    kernels, key = kernels[listed], key[listed]
    del listed, launcher, own, kernel_name
    events.release_memory()
    call, main = _with_kernels_joined(events, kernels, key)
    return call, main, look_up(label, main)


def _codes(names: Iterable[str]) -> Ints:
    """`np.unique` would pad every name to the longest, and a kernel's can have thousands of letters."""
    return np.fromiter(map(Codes[str](), names), np.int32)


def _with_kernels_joined(events: Events, kernels: Ints, key: Ints) -> tuple[Ints, Ints]:
    """A device's kernels with one key are one call. Every other op is a call of its own."""
    joint, first = group(key, events.unit(events.ops[kernels]))
    opens = np.ones(len(events.ops), np.bool_)
    opens[kernels], opens[kernels[first]] = False, True
    call, main = np.cumsum(opens, dtype=np.int32) - 1, where(opens)
    call[kernels] = call[kernels[first]][joint]
    by_length = np.argsort(-events.op_self_ps[kernels], kind="stable")
    longest = kernels[by_length[group(joint[by_length])[1]]]
    main[call[longest]] = longest
    return call, main


def _medians(row: Ints, time_ps: Ints, counts: Ints, rows: int) -> Ints:
    """One sort of a key that holds both is much faster than sorting by two columns."""
    most = 2**_TIME_BITS - 1

    def key(row: Ints, time_ps: Ints, counts: Ints) -> Ints:
        keys: Ints = row.astype(np.int64) << _TIME_BITS | np.minimum(time_ps // counts // PS_PER_NS, most)
        return keys

    ordered = by_blocks(key, row, time_ps, counts)
    ordered.sort()
    ends: Ints = ordered.searchsorted(np.arange(1, rows + 1) << _TIME_BITS)
    lengths = np.diff(ends, prepend=0)
    ordered &= most
    middles: Ints = ordered[ends - lengths + (lengths - 1) // 2] + ordered[ends - lengths + lengths // 2]
    return np.asarray(middles * PS_PER_NS // 2)


def _patterns(
    start_ps: Ints, site: Ints, step: Ints, signature: Ints, row: Ints, shapes: list[str | None]
) -> dict[int, str]:
    """By row: its shapes with a star for each size in which the same call differs from step to step."""
    if not len(site):
        return {}
    site_step, first = group(site, step)
    steps_of_site = np.bincount(site[first])
    form, form_first = group(site, signature)
    steps_of_form = np.bincount(form[group(form, step)[1]])
    varies = np.zeros(len(steps_of_site), np.bool_)
    varies[site[form_first][steps_of_form < steps_of_site[site[form_first]]]] = True
    # Calls can be paired by their order only among the steps that make equally many.
    calls = where(varies[site])
    calls = calls[np.argsort(start_ps[calls], kind="stable")]
    site_step = site_step[calls]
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
