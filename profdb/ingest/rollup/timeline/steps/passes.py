"""Telling the passes of a loop from the blocks of one pass, which repeat too."""

import numpy as np

from profdb.ingest.rollup.timeline.steps.calls import Calls
from profdb.model.tables import Ints, Mask

# A loop holds this much of the work. An encoder followed by batches of prompts is one pass.
NEARLY_ALL = 0.9
# What passes have in common holds in this many of them, since a capture can start or end inside one.
MOST = 0.8
# No single block of a model computes this many products.
PRODUCTS_OF_A_MODEL = 32


def holds_the_work(calls: Calls, inside: Mask) -> bool:
    return bool(calls.weight_ps[inside].sum() >= NEARLY_ALL * calls.weight_ps.sum())


def are_blocks(calls: Calls, start_ps: Ints, end_ps: Ints, inside: Mask) -> bool:
    """Whether something shows that these repeats are parts of a pass. `inside` has the calls that lie in them."""
    repeat = start_ps.searchsorted(calls.modules_ps, side="right") - 1
    held = (repeat >= 0) & (calls.modules_ps < end_ps[repeat])
    if held.any():
        # Each pass calls the same modules, and each block others.
        callers = np.unique_counts(
            np.unique(np.column_stack((calls.modules[held], repeat[held])), axis=0)[:, 0]
        )
        return bool(np.median(callers.counts) < MOST * len(start_ps))
    if any(
        _in_most(times, start_ps, end_ps) for times in (calls.start_ps[calls.is_lookup], calls.backward_ps)
    ):
        return False
    # Around its blocks a model has an embedding, an encoder or a head that they lack. A repeat can hide one too.
    repeat = (start_ps.searchsorted(calls.start_ps, side="right") - 1).clip(0)
    products = np.bincount(repeat[inside], calls.products[inside], len(start_ps))
    is_plain = inside & (MOST * products <= np.median(products))[repeat]
    is_own = np.isin(calls.form, calls.form[is_plain])
    is_foreign, is_early = calls.is_model & ~is_own, np.arange(len(calls)) < is_plain.argmax()
    # In a first pass, cuDNN tries kernels that later ones do without.
    has_tried = calls.products[is_early & is_own].sum() >= MOST * np.median(products)
    return bool((is_foreign & ~(is_early & calls.is_convolution & has_tried)).any())


def are_passes(calls: Calls, start_ps: Ints, end_ps: Ints, inside: Mask) -> bool:
    """Whether something shows that each repeat is a whole pass."""
    signs = (calls.start_ps[calls.is_lookup], calls.waits_ps, calls.inputs_ps, calls.backward_ps)
    is_whole_model = calls.products[inside].sum() >= PRODUCTS_OF_A_MODEL * len(start_ps)
    # A benchmark repeats one op or one replay.
    is_one_call = len(np.unique(calls.name[inside & (calls.weight_ps > 0)])) == 1 and (
        np.count_nonzero(inside) == len(start_ps) or bool(calls.is_replay[inside].any())
    )
    return is_whole_model or is_one_call or any(_in_most(times, start_ps, end_ps) for times in signs)


def _in_most(times_ps: Ints, start_ps: Ints, end_ps: Ints) -> bool:
    """The last repeat may lack the wait that follows the others."""
    has_one = times_ps.searchsorted(end_ps) > times_ps.searchsorted(start_ps)
    return bool(max(has_one.mean(), has_one[:-1].mean() * (len(has_one) > 2)) >= MOST)
