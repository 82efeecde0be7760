"""The idle time of two recordings in each step, by the line of code that the host was in."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from profdb.model.aliases import Floats
from profdb.query.session import Session

_IDLE = """
    select run, step, cause, listed_layer(layer, phase), coalesce(source_line, ''), sum(idle_ps * weight)
    from idle_steps where weight > 0 group by all
"""


class Place(NamedTuple):
    # As in `idle_steps`.
    cause: str
    layer: str
    # Empty for time without a line.
    line: str


# For each place, its time in each step, per device.
IdleLines = dict[Place, Floats]


def idle_lines_of(session: Session, run: str, key: Callable[[str], str] = str) -> IdleLines:
    rows = session.narrowed([run]).rows(_IDLE)
    steps = {step: at for at, step in enumerate({row[1] for row in rows})}
    found: IdleLines = defaultdict(lambda: np.zeros(len(steps)))
    for _, step, cause, layer, line, share_ps in rows:
        found[Place(cause, layer, key(line))][steps[step]] += share_ps * len(steps)
    return dict(found)
