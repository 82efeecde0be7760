"""What each event belongs to: its place in the model, and whose costs it carries."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from profdb.ingest.rollup.timeline.contexts import Context, Contexts, scope_of
from profdb.ingest.rollup.timeline.counters import scopes_without_counters
from profdb.ingest.rollup.timeline.lines import Lines, find_lines
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.io.paging import paged
from profdb.model.arrays import follow, group, nearest_from
from profdb.model.categories import infer_category, is_compute
from profdb.model.kernel_families import PRODUCTS
from profdb.model.scopes import Place, place_of
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import NONE, Label, Role

# The columns that tell one row of `op_metrics` from another.
Identity = tuple[str | bool | None, ...]


@dataclass
class Attribution:
    contexts: list[Context]
    layers: list[str | None]
    # For each event, a position in `contexts` and `layers`.
    context: Ints
    # For each of `Events.ops`, the label whose costs it carries.
    costs: Ints
    # Only a recording has them.
    lines: Lines | None
    # Those that are known so far, by the codes from which each follows.
    identities: dict[tuple[int, ...], Identity] = field(default_factory=dict)

    def line_codes(self, events: Ints) -> Ints:
        if self.lines is None:
            return np.broadcast_to(np.int32(NONE), len(events))
        return follow(self.lines.of_event, events)

    def source_line(self, line_code: int) -> str | None:
        return self.lines.names[line_code] if self.lines and line_code >= 0 else None

    def place(self, label: Label, context_code: int) -> tuple[str | None, Place]:
        """An op's scope and place: from its own name if that has one, else from the spans around it."""
        context, layer = self.contexts[context_code], self.layers[context_code]
        if (captured := label.captured_place) and (captured.layer or captured.phase):
            return captured.layer, captured._replace(phase=captured.phase or "forward")
        if label.scope and label.role != Role.SCOPE:
            return label.scope, Place(None, "input") if context.phase == "input" else place_of(label.scope)
        phase = context.phase or ("forward" if layer else None)
        return scope_of(context.path), Place(layer, phase, context.recomputed)


def attribute(events: Events, find_steps: Callable[[], Steps]) -> Attribution:
    events.release_memory()
    contexts = Contexts(events, scopes_without_counters(events, find_steps))
    events.release_memory()
    return Attribution(
        contexts.items,
        contexts.layers(),
        paged(contexts.of_event),
        paged(_cost_labels(events)),
        find_lines(events, contexts),
    )


def _cost_labels(events: Events) -> Ints:
    """Costs count once: on the op that does the work, or on the longest product, else kernel, that it launched."""
    costed = events.labelled(lambda label: label.costs)
    if not costed.any():
        return np.full(len(events.ops), NONE, np.int32)
    costed[_wrappers(events, costed)] = False
    carried = np.where(costed, events.label, NONE)
    computing = events.labelled(
        lambda label: (
            label.role == Role.KERNEL
            and not label.is_replayed
            and is_compute(infer_category(None, label.kernel), None)
        )
    )
    kernels = np.flatnonzero(computing & ~costed)
    is_product = events.labelled(
        lambda label: label.kernel and infer_category(None, label.kernel) in PRODUCTS
    )
    kernels = kernels[np.lexsort((-events.duration_ps[kernels], ~is_product[kernels]))]
    bearers = nearest_from(kernels, events.up, costed)
    kernels, bearers = kernels[bearers >= 0], bearers[bearers >= 0]
    longest = group(bearers)[1]
    carried[kernels[longest]] = carried[bearers[longest]]
    carried[bearers[longest]] = NONE
    return carried[events.ops]


def _wrappers(events: Events, costed: Mask) -> Ints:
    """The ops whose work is done by those inside them. A small helper, such as a bias's copy, is work of its own."""
    is_mover = events.labelled(lambda label: len(label.costs) == 1 and label.costs[0][0] == "bytes_accessed")
    computes = costed & ~is_mover
    around = nearest_from(events.up[computes], events.up, computes)
    inner = np.flatnonzero(is_mover)
    outer = nearest_from(events.up[inner], events.up, is_mover)
    size = np.array([label.costs[0][1] if label.costs else 0 for label in events.labels])
    outers, position = np.unique(outer[outer >= 0], return_inverse=True)
    is_done_inside = (
        np.bincount(position, size[events.label[inner[outer >= 0]]]) >= 0.5 * size[events.label[outers]]
    )
    return np.concatenate((around[around >= 0], outers[is_done_inside]))
