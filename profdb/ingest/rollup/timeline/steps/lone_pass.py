"""A single pass that follows the loading of its model, or a marked warm-up."""

import numpy as np

from profdb.ingest.rollup.timeline.steps.calls import Calls
from profdb.ingest.rollup.timeline.steps.marks import Marks

# A batch comes in a few copies, and a model in one for each of its weights.
COPIES_OF_A_MODEL = 32


def lone_pass(calls: Calls) -> Marks | None:
    """None where the pass is the whole capture."""
    first_ps = calls.start_ps[calls.is_model.argmax()]
    copies_ps = calls.inputs_ps[calls.inputs_ps < first_ps]
    if calls.follows_warm_up:
        start_ps = calls.start_ps[0]
    elif len(copies_ps) >= COPIES_OF_A_MODEL:
        start_ps = calls.start_ps[calls.start_ps.searchsorted(copies_ps[-1])]
    else:
        return None
    return Marks(np.arange(1), np.array([start_ps]), calls.end_ps.max(keepdims=True) + 1)
