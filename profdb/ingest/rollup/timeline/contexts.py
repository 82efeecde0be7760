"""What the spans around an event say about it: its layer and phase, and whether it repeats forward work."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.model import limits
from profdb.model.arrays import Codes, blocks, follow, group, look_up, narrow_type, nearest, where
from profdb.model.layers import numbered_among_siblings
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import NONE, Label, Role


class Level(NamedTuple):
    name: str
    is_module: bool
    # A part of a module's real name.
    is_named: bool = False


Path = tuple[Level, ...]


class Context(NamedTuple):
    path: Path = ()
    phase: str | None = None
    recomputed: bool = False


class Contexts:
    def __init__(self, events: Events, scopes: list[str | None]) -> None:
        """`scopes` has the level, if any, that each label opens."""
        self._events = events
        self._levels = [
            Level(scope, label.is_module) if scope else None
            for scope, label in zip(scopes, events.labels, strict=True)
        ]
        self._codes: Codes[Context] = Codes()
        self._forward_paths: dict[Level, dict[Path, None]] = defaultdict(dict)
        self.items = self._codes.items
        # For each event, a position in `items`.
        self.of_event = self._from_spans()
        is_recorded = events.labelled(lambda label: label.differentiable)
        if is_recorded.any():
            self._mark_forward(nearest(events.up, is_recorded) >= 0)
            self._mark_recomputed(is_recorded)
        self.of_event = self.of_event.astype(narrow_type(len(self.items)))

    def layers(self) -> list[str | None]:
        """Each context's layer, with every module numbered among its parent module's children."""

        def modules(path: Path) -> str:
            return "/".join(level.name for level in path if level.is_module)

        paths = {context.path for context in self.items}
        own = numbered_among_siblings({modules(path) for path in paths if path and path[-1].is_module})
        names: dict[Path, str] = {(): ""}
        # A module can be called without the ones that hold it.
        paths |= {path[:end] for path in paths if path and path[0].is_named for end in range(len(path))}
        for path in sorted(paths - {()}, key=len):
            name = own[modules(path)] if path[-1].is_module else path[-1].name
            names[path] = f"{names[path[:-1]]}/{name}" if path[:-1] else name
        return [names[context.path] or None for context in self.items]

    def _from_spans(self) -> Ints:
        events, outside = self._events, self._codes(Context())
        backward, forward = events.timeline.forward
        opens = events.labelled(lambda label: label.role == Role.SCOPE or label.phase)
        opens[backward] = True
        up = _with_brackets(events)
        span, spans = nearest(up, opens), where(opens)
        # In this order a span comes after the spans around it, and after its forward op.
        spans = spans[np.lexsort((events.depth[spans], events.start_ps[spans]))]
        # The extra last slot is for the events outside all spans.
        codes = np.full(len(events) + 1, outside, np.int32)
        code_of, inner = codes.data, dict[tuple[int, int, int], int]()
        for part in blocks(len(spans)):
            own = spans[part]
            link = np.searchsorted(backward, own).clip(max=len(backward) - 1)
            mirror = np.where(follow(backward, link) == own, follow(span, follow(forward, link)), len(codes))
            columns = own, follow(span, up[own]), events.label[own], mirror
            for event, around, label, its_mirror in zip(*(each.tolist() for each in columns), strict=True):
                mirrored = code_of[its_mirror] if its_mirror < len(codes) else NONE
                key = code_of[around], label, mirrored
                if key not in inner:
                    inner[key] = self._codes(
                        self._inside(self.items[key[0]], label)
                        # A compiler traces the backward pass too.
                        if mirrored == NONE or self.items[key[0]].phase == "compile"
                        else Context(self.items[mirrored].path, "backward")
                    )
                code_of[event] = inner[key]
        return look_up(codes, span)

    def _inside(self, outer: Context, code: int) -> Context:
        label, level = self._events.labels[code], self._levels[code]
        # Recomputation inside a backward op stays backward, and an op inside a DataLoader stays input.
        phase = outer.phase if outer.phase in ("backward", "input", "compile") else label.phase or outer.phase
        if label.phase == "compile":
            return Context((), label.phase)
        if label.path:
            path = tuple(Level(name, False, True) for name in label.path)
            # A module is called in the backward pass by a checkpoint, and in the optimizer's step by a closure.
            is_repeat = phase == "backward" and label.is_module
            return Context(path, None if phase == "optimizer" else phase, is_repeat)
        if level is None or len(outer.path) >= limits.LAYER_DEPTH:
            return Context(outer.path, phase, outer.recomputed and label.phase != "backward")
        if phase != "backward":
            self._forward_paths[level][(*outer.path, level)] = None
            # A module that runs inside the optimizer's step is called by its closure.
            return Context((*outer.path, level), None if level.is_module and phase == "optimizer" else phase)
        if not outer.recomputed and level in self._forward_paths:
            # A checkpoint runs its layers again inside the backward op that first needs their results.
            return Context(_nearest_path(outer.path, self._forward_paths[level]), phase, recomputed=True)
        return Context((*outer.path, level), phase, outer.recomputed)

    def _mark_forward(self, recorded: Mask) -> None:
        """Old versions number the optimizer's ops too. Only a backward pass inside its step shows a closure."""
        events = self._events
        backward = np.sort(events.start_ps[events.labelled(lambda label: label.phase == "backward")])
        updates = events.labelled(lambda label: label.phase == "optimizer")
        # The backward pass can have a thread of its own, so only its time says where it lies.
        starts, ends = events.start_ps[updates], events.start_ps[updates] + events.duration_ps[updates]
        has_closure = (np.searchsorted(backward, starts) < np.searchsorted(backward, ends)).any()
        kept = (None, "optimizer") if has_closure else (None,)
        as_forward = [
            self._codes(each._replace(phase="forward") if each.phase in kept else each)
            for each in list(self.items)
        ]
        self.of_event[recorded] = look_up(np.array(as_forward, np.int32), self.of_event[recorded])

    def _mark_recomputed(self, is_recorded: Mask) -> None:
        """Ops that a checkpoint repeats outside any module go to the nearest layer that ran them forward."""
        events = self._events
        is_backward = np.array([each.phase == "backward" and not each.recomputed for each in self.items])
        is_node = events.labelled(lambda label: label.phase == "backward")
        ops = np.flatnonzero(is_backward[self.of_event] & events.with_role(Role.OP) & ~is_node)
        node = events.op_around(events.up[ops])
        ops, node = (
            ops[follow(is_node.view(np.int8), node) > 0],
            node[follow(is_node.view(np.int8), node) > 0],
        )
        # A node all of whose ops are recorded builds a graph of gradients, or is from a version that numbers all.
        is_mixed = np.isin(node, node[~is_recorded[ops] & (events.duration_ps[ops] > 0)])
        is_reentrant = events.labelled(lambda label: label.name.startswith("CheckpointFunction"))[node]
        if not len(repeats := ops[is_recorded[ops] & (is_mixed | is_reentrant)]):
            return
        forward_paths = self._paths_by_call()
        groups, first = group(events.label[repeats], self.of_event[repeats])
        codes = []
        for event in repeats[first].tolist():
            path = self.items[self.of_event[event]].path
            others = forward_paths[_call(events.labels[events.label[event]])] or [path]
            codes.append(self._codes(Context(_nearest_path(path, others), "backward", recomputed=True)))
        context = np.full(len(events), NONE, np.int32)
        context[repeats] = np.array(codes)[groups]
        inherited = follow(context, nearest(events.up, (context >= 0) | is_node))
        self.of_event = np.where(inherited >= 0, inherited, self.of_event)

    def _paths_by_call(self) -> dict[object, list[Path]]:
        events = self._events
        is_forward = np.array([each.phase in (None, "forward") for each in self.items])
        ops = np.flatnonzero(is_forward[self.of_event] & events.with_role(Role.OP))
        paths = defaultdict(list)
        for event in ops[group(events.label[ops], self.of_event[ops])[1]].tolist():
            paths[_call(events.labels[events.label[event]])].append(self.items[self.of_event[event]].path)
        return paths


def _with_brackets(events: Events) -> Ints:
    """`events.up`, with what stands between the two spans of a bracket inside the first."""
    if not (brackets := events.timeline.brackets):
        return events.up
    up, track = events.up.copy(), events.timeline.track
    order = np.lexsort((events.start_ps, events.parent, track))
    position = np.argsort(order)
    for opening in sorted(brackets, key=lambda event: position[event]):
        if events.parent[opening] == events.parent[brackets[opening]]:
            up[order[position[opening] + 1 : position[brackets[opening]]]] = opening
    return up


def scope_of(path: Path) -> str | None:
    """As the framework writes it: a module's real name has dots."""
    return "".join(("." if level.is_named else "/") + level.name for level in path)[1:] or None


def _call(label: Label) -> object:
    return label.name, label.signature


def _nearest_path(path: Path, others: Iterable[Path]) -> Path:
    return max(others, key=lambda other: (len(commonprefix([path, other])), -len(other)))  # noqa: RUF071
