"""What kind of step each one is, and what it works on."""

import re

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps.assignment import Steps
from profdb.ingest.rollup.timeline.steps.marks import HOST
from profdb.model.arrays import group, where
from profdb.model.scopes import place_of
from profdb.model.serving import DECODE, FORWARD, PREFILL, TRAIN, Batch
from profdb.model.tables import Mask
from profdb.model.tensors import parse_shapes
from profdb.model.timeline import Label, Role

_TRAINING_KERNEL = re.compile(r"backward|_bwd|wgrad|bn_bw|adam", re.IGNORECASE)


def batches_of(events: Events, steps: Steps, stated_kind: str | None) -> dict[int, Batch]:
    """By the step's number. `stated_kind` holds for all steps."""
    if HOST in steps.marks and (marks := steps.marks[HOST]).batches:
        return dict(zip(marks.number.tolist(), marks.batches, strict=True))
    numbers = steps.numbers.tolist()
    if stated_kind or not numbers:
        return dict.fromkeys(numbers, Batch(stated_kind))

    def in_steps(chosen: Mask) -> set[int]:
        return set(steps.numbers[np.unique(steps.index[chosen & (steps.index >= 0)])].tolist())

    training = in_steps(events.labelled(_trains))
    # Kernels without ops can be a backward pass whatever their names.
    has_phases = training or not events.labelled(lambda label: label.is_replayed).any()
    with_ops = (
        in_steps(events.labelled(lambda label: label.role == Role.OP and label.op_type))
        if has_phases
        else set()
    )
    batches = {number: Batch(FORWARD if number in with_ops else None) for number in numbers}
    return batches | (dict.fromkeys(training, Batch(TRAIN)) or _of_generation(events, steps))


def _trains(label: Label) -> bool:
    if label.role == Role.KERNEL and label.op is None:
        return _TRAINING_KERNEL.search(label.name[:300]) is not None
    place = label.captured_place or (
        place_of(label.scope) if label.scope and label.role != Role.SCOPE else None
    )
    return (place.phase if place else label.phase) in ("backward", "optimizer")


def _of_generation(events: Events, steps: Steps) -> dict[int, Batch]:
    """`generate()` looks up a whole prompt, and then one token of each request at a time."""
    lookups = where(
        events.labelled(lambda label: label.op == "aten::embedding" and label.signature) & (steps.index >= 0)
    )
    lookups = lookups[np.argsort(events.start_ps[lookups], kind="stable")]
    batches = {}
    for lookup in lookups[group(steps.index[lookups])[1]].tolist():
        shapes, _ = events.labels[events.label[lookup]].signature or ("", "")
        match parse_shapes(shapes)[1:]:
            case [(int(requests), 1)]:
                batch = Batch(DECODE, requests, requests, 0)
            case [(int(requests), int(length))]:
                batch = Batch(PREFILL, requests, requests * length, requests * length)
            case _:
                return {}
        batches[int(steps.numbers[steps.index[lookup]])] = batch
    return batches if len({batch.kind for batch in batches.values()}) == 2 else {}
