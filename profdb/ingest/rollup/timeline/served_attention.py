"""The flops of a server's attention. Shapes show only the cache's size, so its markers must state the lengths."""

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps.marks import HOST
from profdb.ingest.rollup.timeline.steps.stated import from_server
from profdb.model import costs
from profdb.model.arrays import Codes, group, members, nearest_from, sum_by, where
from profdb.model.categories import category_of
from profdb.model.kernel_families import ATTENTION
from profdb.model.tables import Ints, Mask
from profdb.model.tensors import parse_shapes
from profdb.model.timeline import NONE, Label, Role

# Even where few layers see all tokens, this quantile of the times is one of theirs.
# Equal layers stay above this part of it.
_FULL_LAYERS, _WINDOWED_SHARE = 0.9, 0.7


def add_attention_flops(events: Events) -> None:
    steps = from_server(events).get(HOST)
    if steps is None or not any(batch.attended_pairs for batch in steps.batches):
        return
    calls = where(events.labelled(_steps_of_a_pair))
    asked = np.where(events.on_device[calls], events.cause[calls], calls)
    step = steps.holding(events.start_ps[asked])
    step[_see_a_window(events, calls, step)] = NONE

    def with_flops(label: Label, at: int) -> Label:
        pairs = steps.batches[at].attended_pairs if at >= 0 else None
        return (
            label._replace(costs=costs.multiplying(pairs * _steps_of_a_pair(label), None).amounts)
            if pairs
            else label
        )

    events.relabel(calls, step, with_flops)


def _see_a_window(events: Events, calls: Ints, step: Ints) -> Mask:
    """Nothing states a sliding window, but a layer that has one is far quicker than the step's other layers."""
    is_call = np.zeros(len(events), np.bool_)
    is_call[calls] = True
    kernels = where(events.with_role(Role.KERNEL))
    call = nearest_from(kernels, events.up, is_call)
    time_ps = sum_by(calls.searchsorted(call[call >= 0]), events.duration_ps[kernels[call >= 0]], len(calls))
    signatures: Codes[object] = Codes()
    signature = np.array([signatures(label.signature) for label in events.labels])[events.label[calls]]
    is_quick = np.zeros(len(calls), np.bool_)
    for _, alike in members(group(step, signature)[0]):
        is_quick[alike] = time_ps[alike] < _WINDOWED_SHARE * np.quantile(time_ps[alike], _FULL_LAYERS)
    return is_quick


def _steps_of_a_pair(label: Label) -> int:
    """The multiply-adds for one query and one key. Zero unless it takes a query of tokens, heads and width."""
    if label.role not in (Role.OP, Role.KERNEL) or label.continues_call or not label.signature:
        return 0
    if category_of(label) != ATTENTION:
        return 0
    shapes = [shape for shape in parse_shapes(label.signature[0]) if len(shape) >= 3]
    if len(shapes) < 3 or len(shapes[0]) != 3:
        return 0
    (_, heads, width), value_width = shapes[0], shapes[2][-1]
    return (heads or 0) * ((width or 0) + (value_width or 0))
