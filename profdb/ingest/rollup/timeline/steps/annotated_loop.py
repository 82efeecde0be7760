"""A loop whose passes each lie in an annotation, or in a call of the outermost module."""

import re
from collections import defaultdict

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps.calls import Calls
from profdb.ingest.rollup.timeline.steps.marks import Marks
from profdb.ingest.rollup.timeline.steps.passes import are_blocks, holds_the_work
from profdb.model.arrays import containing, members, outermost, where
from profdb.model.tables import Ints
from profdb.model.timeline import Label, Role

_PART_OF_A_MODEL = re.compile(r"layer|block|stage|expert|^FSDP|Compiled|Dynamo|GraphModule", re.IGNORECASE)
# The repeats of one loop differ by less than this factor in their number of calls.
_ALIKE = 2
# Longer ones are tried first, and real captures have their loop among the first few.
_MOST_TRIED = 50


def annotated_loop(events: Events, calls: Calls) -> Marks | None:
    """Where loops nest, as epochs and batches do, the inner one has the steps."""
    families: dict[str, list[int]] = defaultdict(list)
    for code, label in enumerate(events.labels):
        if label.role == Role.SCOPE and not _PART_OF_A_MODEL.search(label.name):
            families[_family(label)].append(code)
    family = np.full(len(events.labels), -1)
    for number, codes in enumerate(families.values()):
        family[codes] = number
    spans = where((family >= 0)[events.label] & ~events.on_device)
    repeated = [spans[its] for _, its in members(family[events.label[spans]]) if len(its) > 1]
    repeated.sort(key=lambda its: -int(events.duration_ps[its].sum()))
    loops = filter(None, (_loop(events, calls, its) for its in repeated[:_MOST_TRIED]))
    return max(loops, key=lambda marks: len(marks.number), default=None)


def _family(label: Label) -> str:
    """A module's number tells it from its siblings. Any other number may count the steps."""
    return (
        (".".join(label.path) or label.name)
        if label.is_module
        else re.sub(r"\d+", "", label.scope or label.name)
    )


def _loop(events: Events, calls: Calls, spans: Ints) -> Marks | None:
    spans = spans[outermost(events.start_ps[spans], events.end_ps(spans))]
    span = containing(events.start_ps[spans], events.end_ps(spans), calls.start_ps)
    inside = span >= 0
    sizes = np.bincount(span[inside], minlength=len(spans))
    spans, sizes = spans[sizes > 0], sizes[sizes > 0]
    if len(spans) < 2 or not holds_the_work(calls, inside):
        return None
    lower, upper = np.quantile(sizes, [0.25, 0.75], method="nearest")
    start_ps, end_ps = events.start_ps[spans], events.end_ps(spans)
    is_between = ~inside & (calls.start_ps > start_ps[0]) & (calls.start_ps < end_ps[-1])
    # A head or a backward pass between the spans shows that they hold only a part of each step.
    if (
        upper > _ALIKE * lower
        or (calls.is_model & is_between).any()
        or are_blocks(calls, start_ps, end_ps, inside)
    ):
        return None
    return Marks(np.arange(len(spans)), start_ps, np.append(start_ps[1:], end_ps[-1]), spans)
