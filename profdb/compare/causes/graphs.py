"""Kernels that a graph replays, where they were launched one by one."""

from profdb.compare.causes import names
from profdb.compare.causes.cause import GRAPHS, Cause, cause_of
from profdb.compare.load.calls import WORK, Call
from profdb.compare.thresholds import NOTABLE
from profdb.compare.work.changed import ChangedWork
from profdb.model.kernel_families import OPAQUE_GRAPH
from profdb.model.text import count


def opaque_graphs(work: ChangedWork) -> Cause | None:
    """A profiler that does not look inside a graph hides what else changed."""
    if not any(_is_opaque(edit.call) for edit in work.edits):
        return None
    replays, launches = work.launches_of(_is_opaque), work.launches_of(lambda call: not call.is_replayed)
    sides = (
        " and ".join(
            [f"{round(own):,} launches"] * bool(own) + [count(round(graphs), "graph replay")] * bool(graphs)
        )
        for own, graphs in zip(launches, replays, strict=True)
    )
    why = f"{' → '.join(sides)}; the capture does not show what runs inside a graph"
    return cause_of(GRAPHS, names.GRAPHS, why, work.take(lambda edit: True))


def replayed_kernels(work: ChangedWork) -> Cause | None:
    base, new = work.sides
    replayed, launched = (
        work.launches_of(lambda call: call.is_replayed),
        work.launches_of(lambda call: not call.is_replayed),
    )
    if not any(replayed) or any(work.launches_of(_is_opaque)):
        return None
    moved = [
        link
        for link in work.links
        if new.parts[link.new].call.kind in WORK
        and base.parts[link.old].call.is_replayed != new.parts[link.new].call.is_replayed
    ]
    if all(replayed) and sum(new.parts[link.new].calls * link.new_share for link in moved) < NOTABLE * max(
        replayed
    ):
        return None
    # A graph often comes with a compiler's other choices, for its own kernels and for products.
    has_own = any(edit.call.is_replayed for edit in work.edits)
    edits = work.take(
        lambda edit: (
            edit.call.is_replayed
            or (has_own and not edit.is_matched and (edit.call.is_generated or edit.call.is_product))
        )
    )
    why = "{:,.0f} → {:,.0f} launches, and {:,.0f} → {:,.0f} kernels in graphs".format(*launched, *replayed)
    cause = cause_of(GRAPHS, names.GRAPHS, why, edits)
    cause.base += sum(float(work.levels[0][link.old]) * link.old_share for link in moved)
    return cause


def _is_opaque(call: Call) -> bool:
    return call.category == OPAQUE_GRAPH


def credit_graphs(causes: list[Cause], idle: Cause, work: ChangedWork) -> bool:
    """Graphs are there to save idle time. Says whether their cause took over this change in it."""
    graphs = next((cause for cause in causes if cause.kind == GRAPHS), None)
    before, after = work.launches_of(lambda call: not call.is_replayed)
    if not (graphs and idle.is_confirmed and (after > before) == (idle.net > 0)):
        return False
    graphs.net += idle.net
    graphs.base += idle.base
    graphs.shares += idle.shares
    graphs.is_confirmed = True
    return True
