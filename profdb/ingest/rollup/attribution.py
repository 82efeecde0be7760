"""What each event belongs to: the op that launched it, the spans around it, and whose flops it carries."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.nesting import Events
from profdb.model import limits
from profdb.model.arrays import Codes, follow, group, nearest, nearest_from
from profdb.model.categories import infer_category, is_compute
from profdb.model.layers import Place, place_of
from profdb.model.tables import Ints
from profdb.model.timeline import NONE, Label, Role


class Context(NamedTuple):
    """What the spans around an event say about it."""

    layer: str | None = None
    phase: str | None = None
    depth: int = 0

    def inside(self, label: Label) -> "Context":
        # Recomputation inside a backward op stays backward, and an op inside a DataLoader stays input.
        phase = self.phase if self.phase in ("backward", "input") else label.phase or self.phase
        if label.role != Role.SCOPE or not label.scope or self.depth >= limits.LAYER_DEPTH:
            return Context(self.layer, phase, self.depth)
        return Context(f"{self.layer}/{label.scope}" if self.layer else label.scope, phase, self.depth + 1)


@dataclass
class Attribution:
    contexts: list[Context]
    # For each event, a position in `contexts`.
    context: Ints
    # For each of `Events.ops`, the label whose costs it carries.
    costs: Ints

    def place(self, label: Label, context_code: int) -> tuple[str | None, Place]:
        """An op's scope and place: from its own name if that has one, else from the spans around it."""
        context = self.contexts[context_code]
        if label.scope and label.role != Role.SCOPE:
            return label.scope, Place(None, "input") if context.phase == "input" else place_of(label.scope)
        return context.layer, Place(context.layer, context.phase or ("forward" if context.layer else None))


def attribute(events: Events) -> Attribution:
    contexts, context = _contexts(events)
    return Attribution(contexts, context, _cost_labels(events))


def _contexts(events: Events) -> tuple[list[Context], Ints]:
    contexts: Codes[Context] = Codes()
    outside = contexts(Context())
    forward = events.timeline.forward
    opens = events.labelled(lambda label: label.role == Role.SCOPE or label.phase)
    opens[list(forward)] = True
    span = nearest(events.up, opens)
    spans = np.flatnonzero(opens)
    # In this order a span comes after the spans around it, and after its forward op.
    spans = spans[np.lexsort((events.depth[spans], events.start_ps[spans]))]
    code_of: dict[int, int] = {}
    inner: dict[tuple[int, int, int], int] = {}
    arounds = follow(span, events.up[spans]).tolist()
    for event, around, label in zip(spans.tolist(), arounds, events.label[spans].tolist(), strict=True):
        mirrored = code_of.get(int(span[forward[event]]), outside) if event in forward else NONE
        key = code_of.get(around, outside), label, mirrored
        if key not in inner:
            entered = contexts.items[key[0]].inside(events.labels[label])
            inner[key] = contexts(
                entered if mirrored == NONE else contexts.items[mirrored]._replace(phase="backward")
            )
        code_of[event] = inner[key]
    codes = np.zeros(len(events) + 1, np.int32)
    codes[spans] = list(code_of.values())
    context = codes.take(span)

    recorded = nearest(events.up, events.labelled(lambda label: label.differentiable)) >= 0
    if recorded.any():
        as_forward = [contexts(each._replace(phase=each.phase or "forward")) for each in list(contexts.items)]
        context[recorded] = np.array(as_forward)[context[recorded]]
    return contexts.items, context


def _cost_labels(events: Events) -> Ints:
    """Costs count once: on the innermost op that has any, or on the longest kernel that it launched."""
    costed = events.labelled(lambda label: label.costs)
    if not costed.any():
        return np.full(len(events.ops), NONE, np.int32)
    around = nearest_from(events.up[costed], events.up, costed)
    carried = np.where(costed, events.label, NONE)
    carried[around[around >= 0]] = NONE

    computing = events.labelled(
        lambda label: label.role == Role.KERNEL and is_compute(infer_category(None, label.kernel), None)
    )
    kernels = np.flatnonzero(computing & ~costed)
    kernels = kernels[np.argsort(-events.duration_ps[kernels], kind="stable")]
    bearers = nearest_from(kernels, events.up, costed)
    kernels, bearers = kernels[bearers >= 0], bearers[bearers >= 0]
    longest = group(bearers)[1]
    carried[kernels[longest]] = carried[bearers[longest]]
    carried[bearers[longest]] = NONE
    return carried[events.ops]
