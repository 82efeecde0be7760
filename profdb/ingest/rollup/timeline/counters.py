"""An annotation whose text holds the step's number is one layer, and not a new one in every step."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.model.arrays import group
from profdb.model.timeline import Role

_NUMBER = re.compile(r"([\W_]?\d+(?:\.\d+)?)")


def scopes_without_counters(events: Events, find_steps: Callable[[], Steps]) -> list[str | None]:
    """For each label, the level of a layer that it opens."""
    scopes = [label.scope if label.role == Role.SCOPE else None for label in events.labels]
    families: dict[tuple[str, ...], dict[int, list[str]]] = defaultdict(dict)
    for code, scope in enumerate(scopes):
        if scope and not events.labels[code].is_module and len(parts := _NUMBER.split(scope)) > 1:
            families[tuple(parts[::2])][code] = parts
    numbered = [family for family in families.values() if len(family) > 1]
    if not numbered:
        return scopes
    step = find_steps().index
    spans = np.flatnonzero(
        np.isin(events.label, [code for family in numbered for code in family]) & (step >= 0)
    )
    steps_of_label: dict[int, set[int]] = defaultdict(set)
    for event in spans[group(events.label[spans], step[spans])[1]].tolist():
        steps_of_label[int(events.label[event])].add(int(step[event]))
    for family in numbered:
        places = range(1, len(next(iter(family.values()))), 2)
        counting = {
            at
            for at in places
            if _counts({code: parts[at] for code, parts in family.items()}, steps_of_label)
        }
        for code, parts in family.items() if counting else ():
            scopes[code] = (
                "".join(part for at, part in enumerate(parts) if at not in counting).strip(" _-#:=/") or None
            )
    return scopes


def _counts(numbers: dict[int, str], steps_of_label: dict[int, set[int]]) -> bool:
    """Whether several steps have such a number, and none has one of another's."""
    steps_of_number: dict[str, set[int]] = defaultdict(set)
    for code, number in numbers.items():
        steps_of_number[number] |= steps_of_label[code]
    return max(map(len, steps_of_number.values())) == 1 < len(set().union(*steps_of_number.values()))
