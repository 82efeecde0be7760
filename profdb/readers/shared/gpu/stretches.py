"""Where to cut a recording that is too long to roll up at once."""

import numpy as np

from profdb.model.arrays import Cover
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import Label, Role
from profdb.readers.shared.gpu.recording import Columns

WHOLE_EVENTS, STRETCH_EVENTS = 1_500_000, 500_000


def unmarked_step_starts(events: Columns, labels: list[Label], own: Mask) -> Ints:
    """Ingest would find these steps by itself, but count them from zero in each stretch."""
    for role in (Role.PROGRAM, Role.SCOPE):
        repeats = [
            label.role == role and (role == Role.PROGRAM or label.phase == "optimizer") for label in labels
        ]
        if len(found := np.flatnonzero(np.array(repeats)[events.label] & own)) > 1:
            longest = np.bincount(events.label[found], events.end_ns[found] - events.start_ns[found]).argmax()
            found = found[events.label[found] == longest]
            if role == Role.PROGRAM:
                return np.sort(events.start_ns[found])
            return np.append(
                events.start_ns.min(where=own, initial=2**62), np.sort(events.end_ns[found])[:-1]
            )
    return np.zeros(0, np.int64)


def cuts(events: Columns, labels: list[Label], own: Mask, step_starts: Ints) -> list[int]:
    """Moments at which a step starts, else at which no op is running."""
    sample = events.start_ns[::101][own[::101]]
    parts = np.count_nonzero(own) // STRETCH_EVENTS + 1
    wanted = np.sort(sample)[np.arange(1, parts) * len(sample) // parts]
    if len(step_starts) > 1:
        following = np.searchsorted(step_starts, wanted).clip(1, len(step_starts) - 1)
        return sorted(set(step_starts[following].tolist()))
    ops = np.flatnonzero(np.array([label.role == Role.OP for label in labels])[events.label] & own)
    running = Cover(events.start_ns[ops], events.end_ns[ops])
    before = np.searchsorted(running.starts, wanted) - 1
    return sorted(set(np.maximum(wanted, np.append(running.ends, wanted[0])[before]).tolist()))
