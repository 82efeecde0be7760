"""Giving the kernels of a graph's replays the ops, shapes and layers that they had when it was captured."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.timeline.contexts import Contexts
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps.marks import HOST
from profdb.ingest.rollup.timeline.steps.stated import from_server
from profdb.io.source import Source
from profdb.model import graphs
from profdb.model.arrays import Codes, containing, follow, group, members, where
from profdb.model.categories import COPY, category_of, infer_category
from profdb.model.compiling import COMPILE
from profdb.model.kernel_families import OPAQUE_GRAPH, PRODUCTS
from profdb.model.kernels import function_name
from profdb.model.scopes import Place
from profdb.model.serving import captured_size
from profdb.model.tables import MISSING, Ints
from profdb.model.text import count
from profdb.model.timeline import NONE, Label, Role
from profdb.model.units import percent_text

# Where launches do not name their kernels, this many products must meet an op that computes one.
# Fused ops keep it below all.
LEAST_AGREEMENT = 0.8


class _Node(NamedTuple):
    """A launch that a graph captured."""

    kernel: str | None
    op: Label | None
    place: Place
    continues_call: bool


class _Graph(NamedTuple):
    nodes: tuple[_Node, ...]
    # The batch that a server captured it for.
    size: int | None


def join_graphs(events: Events, source: Source) -> None:
    replays = _replays(events)
    own = list(_captured(events)) if replays else []
    _mark_captures_as_start_up(events)
    if not replays:
        return
    others = (Events(timeline, re.compile("(?!)")) for timeline in events.timeline.graph_captures())
    captured = [*chain.from_iterable(map(_captured, others)), *own]
    nodes: Codes[tuple[_Node, bool]] = Codes()
    node_of_kernel = np.full(len(events), NONE, np.int32)
    for kernels, graph in zip(replays, _graph_of_each(events, replays, captured), strict=True):
        if graph:
            bears_cost = _longest_of_each_call(graph, events.duration_ps[kernels])
            node_of_kernel[kernels] = list(map(nodes, zip(graph.nodes, bears_cost, strict=True)))
    is_launch = events.labelled(lambda label: graphs.REPLAYS.match(label.name))
    replayed = where(events.with_role(Role.KERNEL) & np.append(is_launch, False)[events.cause])
    node = node_of_kernel[replayed]
    _report_unjoined(events, replays, node_of_kernel, source)
    events.relabel(
        replayed, node, lambda label, at: _replayed(label, *(nodes.items[at] if at >= 0 else (None, False)))
    )


def _replays(events: Events) -> list[Ints]:
    """The kernels of each replay, in the order of their capture. Profilers list its copies unevenly."""
    is_launch = events.labelled(lambda label: label.role == Role.RUNTIME and graphs.REPLAYS.match(label.name))
    if not is_launch.any():
        return []
    is_kernel = events.labelled(lambda label: label.role == Role.KERNEL and category_of(label) != COPY)
    kernels = where(is_kernel & np.append(is_launch, False)[events.cause])
    launch, node = events.cause[kernels], events.timeline.graph_node
    # The streams of one graph run side by side, so only node ids give their order.
    by_node = np.full(len(kernels), MISSING) if node is None else node[kernels]
    order = np.lexsort((events.start_ps[kernels], by_node, launch, events.start_ps[launch]))
    return list(filter(len, np.split(kernels[order], np.flatnonzero(np.diff(launch[order])) + 1)))


def _capture_windows(events: Events) -> tuple[Ints, Ints]:
    begins, ends = (
        np.sort(events.start_ps[events.labelled(lambda label, calls=calls: calls.match(label.name))])  # type: ignore[misc]
        for calls in (graphs.BEGINS_CAPTURE, graphs.ENDS_CAPTURE)
    )
    ending = ends.searchsorted(begins)
    return begins[ending < len(ends)], ends[ending[ending < len(ends)]]


def _captured(events: Events) -> Iterator[_Graph]:
    begins, ends = _capture_windows(events)
    if not len(begins):
        return
    is_launch = events.labelled(
        lambda label: label.role == Role.RUNTIME and graphs.LAUNCHES_KERNEL.match(label.name)
    )
    launches = where(is_launch & ~np.append(is_launch, False)[events.parent])
    launches = launches[np.argsort(events.start_ps[launches], kind="stable")]
    contexts = Contexts(
        events, [label.scope if label.role == Role.SCOPE else None for label in events.labels]
    )
    layers = contexts.layers()
    ranges = where(events.labelled(lambda label: captured_size(label.name)) & ~events.on_device)
    ranges = ranges[np.argsort(events.start_ps[ranges])]
    range_of_window = follow(ranges, containing(events.start_ps[ranges], events.end_ps(ranges), begins))
    for window, its in members(containing(begins, ends, events.start_ps[launches])):
        if window == NONE:
            continue
        nodes, previous = [], NONE
        for launch, op in zip(
            launches[its].tolist(), events.launching_op(launches[its]).tolist(), strict=True
        ):
            context = contexts.items[contexts.of_event[launch]]
            place = Place(layers[contexts.of_event[launch]], context.phase, context.recomputed)
            label = events.labels[events.label[op]] if op >= 0 else None
            nodes.append(
                _Node(events.timeline.captured_kernels.get(launch), label, place, previous == op >= 0)
            )
            previous = op
        around = range_of_window[window]
        yield _Graph(
            tuple(nodes), captured_size(events.labels[events.label[around]].name) if around >= 0 else None
        )


def _mark_captures_as_start_up(events: Events) -> None:
    """What a graph captures does not run, so it has no flops, and a marker around it is no step."""
    begins, ends = _capture_windows(events)
    if not len(begins):
        return
    calls = where(events.with_role(Role.OP, Role.RUNTIME) & ~events.on_device)
    calls = calls[containing(begins, ends, events.start_ps[calls]) >= 0]
    events.relabel(calls, np.zeros_like(calls), lambda label, _: label._replace(phase=COMPILE, costs=()))
    markers = events.timeline.markers
    for marker in list(markers):
        start_ps = events.start_ps[marker]
        if begins.searchsorted(start_ps + events.duration_ps[marker]) > begins.searchsorted(start_ps):
            del markers[marker]


def _graph_of_each(events: Events, replays: list[Ints], captured: list[_Graph]) -> list[_Graph | None]:
    if not captured:
        return [None] * len(replays)
    steps = from_server(events).get(HOST)
    launched_ps = events.start_ps[events.cause[[kernels[0] for kernels in replays]]]
    step_of = steps.holding(launched_ps) if steps else np.full(len(replays), NONE)
    fitting: dict[bytes, list[_Graph]] = {}
    turns: dict[tuple[int, bytes], int] = defaultdict(int)
    found = []
    for kernels, step in zip(replays, step_of.tolist(), strict=True):
        key = events.label[kernels].tobytes()
        if key not in fitting:
            names = [events.labels[code].name for code in events.label[kernels].tolist()]
            fitting[key] = [graph for graph in captured if _fits(graph, names)]
        tokens = steps.batches[step].tokens if steps and step >= 0 else None
        found.append(_chosen(fitting[key], tokens, turns[step, key]))
        turns[step, key] += 1
    return found


def _fits(graph: _Graph, kernels: list[str]) -> bool:
    if len(graph.nodes) != len(kernels):
        return False
    agreements = []
    for node, kernel in zip(graph.nodes, kernels, strict=True):
        if node.kernel and node.kernel != kernel:
            return False
        if not node.kernel and node.op and infer_category(None, kernel) in PRODUCTS:
            # An op of a library's own can launch anything.
            agreements.append(category_of(node.op) in (*PRODUCTS, "other"))
    return sum(agreements) >= LEAST_AGREEMENT * len(agreements)


def _chosen(fitting: list[_Graph], tokens: int | None, turn: int) -> _Graph | None:
    """A step uses the smallest size that holds it. Graphs of one size that look alike take turns, as layers do."""
    sizes = {graph.size for graph in fitting}
    if tokens is not None:
        sizes = {min((size for size in sizes if size and size >= tokens), default=None)}
    fitting = [graph for graph in fitting if graph.size in sizes]
    if not fitting or len(sizes) > 1:
        return None
    if (
        len({tuple(node.op and node.op.signature for node in graph.nodes) for graph in fitting}) > 1
        and tokens is None
    ):
        return None
    return fitting[turn % len(fitting)]


def _longest_of_each_call(graph: _Graph, duration_ps: Ints) -> list[bool]:
    call = np.cumsum([not node.continues_call for node in graph.nodes])
    by_length = np.argsort(-duration_ps, kind="stable")
    is_longest = np.zeros(len(call), np.bool_)
    is_longest[by_length[group(call[by_length])[1]]] = True
    return list(map(bool, is_longest))


def _replayed(kernel: Label, node: _Node | None, bears_cost: bool) -> Label:
    kernel = kernel._replace(is_replayed=True, captured_place=node.place if node else None)
    if node is None or node.op is None:
        return kernel._replace(
            op=kernel.op or kernel.name, op_type=kernel.op_type or function_name(kernel.name)
        )
    return kernel._replace(
        op=node.op.op,
        op_type=node.op.op_type,
        signature=node.op.signature,
        costs=node.op.costs if bears_cost else (),
        continues_call=node.continues_call,
    )


def _report_unjoined(events: Events, replays: list[Ints], node_of_kernel: Ints, source: Source) -> None:
    """The reader has reported the replays whose kernels the profiler did not list."""
    is_opaque = events.labelled(lambda label: label.kernel and category_of(label) == OPAQUE_GRAPH)
    unjoined = [
        kernels for kernels in replays if node_of_kernel[kernels[0]] < 0 and not is_opaque[kernels[0]]
    ]
    all_ps = events.duration_ps[events.with_role(Role.KERNEL)].sum()
    if unjoined and all_ps:
        share = events.duration_ps[np.concatenate(unjoined)].sum() / all_ps
        source.report(
            "info",
            "graph_replays",
            f"has {percent_text(share)} of its kernel time in {count(len(unjoined), 'replay')} of graphs, whose "
            "kernels have a name and a category but no op, shapes or flops. For those, profile the capture of the "
            f"graphs too: in the same trace, or in one that lies in a folder {graphs.CAPTURE_FOLDER} beside it.",
        )
