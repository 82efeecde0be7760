"""Layers from the spans that state a module's real name, and else from those of FSDP and DDP."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import accumulate

import numpy as np

from profdb.model import limits
from profdb.model.arrays import Codes
from profdb.model.timeline import Label, Role, Timeline

# As `profdb record` and Lightning's profiler write what `named_modules()` gives.
_NAMED = re.compile(r"(?:\[module]|\[pl]\[module]\S*:) ?(.*)")
_UNIT = re.compile(r"FSDP::(\w+) \((.+)\)")
_WRAPPERS = {"FullyShardedDataParallel.forward": "FSDP", "DistributedDataParallel.forward": "DDP"}


def name_modules(timeline: Timeline, labels: Codes[Label]) -> None:
    """Uses the best kind of span that the trace has."""
    spans = {code: label for code, label in enumerate(labels.items) if label.role == Role.SCOPE}
    named = {code: found[1] for code, label in spans.items() if (found := _NAMED.fullmatch(label.name))}
    units = {code: found for code, label in spans.items() if (found := _UNIT.fullmatch(label.name))}
    if named:
        unnamed = {code: Label(label.name, Role.SCOPE) for code, label in spans.items() if label.is_module}
        _relabel(timeline, labels, unnamed | _with_paths(spans, named, is_module=True))
    elif any(label.is_module for label in spans.values()):
        return
    elif units:
        timeline.brackets = _brackets(timeline, units)
        names = {code: found[2] for code, found in units.items()}
        _relabel(timeline, labels, _with_paths(spans, names, is_module=False))
    elif not any(label.scope and not label.name.startswith("enumerate(") for label in spans.values()):
        _number_wrappers(timeline, labels, [code for code, its in spans.items() if its.name in _WRAPPERS])


def _with_paths(spans: dict[int, Label], names: dict[int, str], is_module: bool) -> dict[int, Label]:
    called = set(names.values())
    return {
        code: Label(spans[code].name, Role.SCOPE, path=_levels(name, called), is_module=is_module)
        for code, name in names.items()
    }


def _levels(name: str, called: Collection[str]) -> tuple[str, ...]:
    """A list of modules is never called, and so is no level of its own: `layers.3` and `mlp`."""
    outer = accumulate(name.split(".", limits.LAYER_DEPTH), "{}.{}".format)
    ends = [len(each) for each in outer if each and each in called]
    return tuple(name[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False))


def _relabel(timeline: Timeline, labels: Codes[Label], changed: dict[int, Label]) -> None:
    codes = np.arange(len(labels.items), dtype=timeline.label.dtype)
    codes[list(changed)] = list(map(labels, changed.values()))
    timeline.label = codes[timeline.label]


def _in_order(timeline: Timeline, codes: list[int]) -> list[int]:
    events = np.flatnonzero(np.isin(timeline.label, codes))
    return [*events[np.lexsort((timeline.start_ps[events], timeline.track[events]))].tolist()]


def _brackets(timeline: Timeline, units: dict[int, re.Match[str]]) -> dict[int, int]:
    """`fully_shard` marks only its own work, before and after a unit's forward pass."""
    codes = [code for code, found in units.items() if found[1] in ("pre_forward", "post_forward")]
    brackets, opened = {}, dict[tuple[int, str], int]()
    for event in _in_order(timeline, codes):
        hook, name = units[int(timeline.label[event])].groups()
        key = int(timeline.track[event]), name
        if hook == "pre_forward":
            opened[key] = event
        elif key in opened:
            brackets[opened.pop(key)] = event
    return brackets


def _number_wrappers(timeline: Timeline, labels: Codes[Label], codes: list[int]) -> None:
    """These spans have no names, so those inside another are numbered as they are called: `FSDP/FSDP_3`."""
    around: list[tuple[int, int, Counter[str]]] = []
    for event in _in_order(timeline, codes):
        track, start = int(timeline.track[event]), int(timeline.start_ps[event])
        while around and around[-1][:2] <= (track, start):
            around.pop()
        label = labels.items[timeline.label[event]]
        scope = kind = _WRAPPERS[label.name]
        if around:
            scope = f"{kind}_{around[-1][2][kind]}"
            around[-1][2][kind] += 1
        timeline.label[event] = labels(label._replace(scope=scope))
        around.append((track, start + int(timeline.duration_ps[event]), Counter()))
