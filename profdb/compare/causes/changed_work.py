"""The causes of changed work. Each kind takes the edits that it explains, the surest kinds first."""

from profdb.compare.causes.adapters import adapters
from profdb.compare.causes.attention import attention
from profdb.compare.causes.cause import HARDWARE, Cause
from profdb.compare.causes.compiling import compiled_code
from profdb.compare.causes.graphs import opaque_graphs, replayed_kernels
from profdb.compare.causes.hardware import hardware
from profdb.compare.causes.kernels import other_kernels
from profdb.compare.causes.places import by_place
from profdb.compare.causes.precision import precision
from profdb.compare.causes.size import input_size
from profdb.compare.load.setup import Setups
from profdb.compare.thresholds import LEVEL_MARGIN, NAMING_PART, NOTABLE, Thresholds
from profdb.compare.work.changed import ChangedWork


def work_causes(work: ChangedWork, side: str, thresholds: Thresholds, setups: Setups) -> list[Cause]:
    least_ps = NAMING_PART * thresholds.min_share * work.usual_whole
    general = [
        opaque_graphs(work),
        None if setups.devices else attention(work),
        adapters(work),
        precision(work),
        input_size(work, setups.samples),
        compiled_code(work, setups.compiled_regions),
        replayed_kernels(work),
        hardware(work, setups.devices) if setups.devices else None,
    ]
    local = other_kernels(work) + by_place(work, least_ps)
    # A change that reaches the whole model is worth a row even where it costs nothing.
    causes = [cause for cause in general if cause] + [
        cause for cause in local if _is_large(cause, least_ps, thresholds)
    ]
    for cause in causes:
        losses = sum(edit.price_ps for edit in cause.edits if edit.price_ps > 0)
        # On a CPU, the sizes say which way each edit goes. A device's prices are differences of two measurements.
        if side == "device" and cause in general:
            losses = cause.base + cause.net
        cause.is_confirmed &= (
            not are_level(losses, losses - cause.net, side) or cause.samples != 1 or cause.kind == HARDWARE
        )
    return [cause for cause in causes if cause.is_confirmed or cause in general]


def are_level(losses: float, gains: float, side: str) -> bool:
    """Large additions and removals that nearly cancel say little about their difference."""
    return abs(losses - gains) < LEVEL_MARGIN[side] * min(losses, gains)


def _is_large(cause: Cause, least_ps: float, thresholds: Thresholds) -> bool:
    # What changed a little around it is not the thing itself.
    notable_ps = NOTABLE * max(abs(edit.price_ps) for edit in cause.edits)
    own_ps = sum(edit.base_ps for edit in cause.edits if abs(edit.price_ps) >= notable_ps)
    return abs(cause.net) > max(least_ps, thresholds.min_effect * own_ps)
