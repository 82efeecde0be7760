"""Which bars of two runs' timelines belong to which cause of their comparison."""

from collections import defaultdict

from profdb.compare.causes import cause as kinds
from profdb.compare.causes.cause import Cause
from profdb.compare.comparison import Comparison
from profdb.compare.load.calls import IDLE_WAIT, Call, Kind
from profdb.model.aliases import Row
from profdb.web.tables import table

# The causes of idle gaps that each kind of waiting stands for. What is left over is plain idle time.
_GAPS = {kinds.INPUT: ["input"], kinds.COMPILE: ["compile"], kinds.COMMUNICATION: ["communication"]}
_PLAIN_GAPS = ["queued", "sync", "memory", "python", "host", "unknown"]


def changed_work(comparison: Comparison) -> Row:
    """For each side, the work of the confirmed causes, as a timeline names it. `cause` is a position in the causes."""
    baseline_layers = defaultdict(list)
    for layer in {call.layer for call in comparison.loader.calls.items}:
        baseline_layers[comparison.candidates_name_for(layer)].append(layer)
    sides: tuple[dict[tuple[str | None, ...], int], ...] = {}, {}
    gaps: dict[str, int] = {}
    # The largest cause comes first, and keeps what several have a part in.
    for at, cause in reversed(list(enumerate(comparison.causes))):
        for call, _ in cause.shares if cause.is_confirmed else ():
            if call.kind not in (Kind.WAIT, Kind.PYTHON):
                sides[0].update({_bar_of(call, layer): at for layer in baseline_layers[call.layer]})
                sides[1][_bar_of(call, call.layer)] = at
        gaps |= dict.fromkeys(_gaps_of(cause), at)
    columns = ("name", "op", "layer", "cause")
    return {
        "sides": [
            table([dict(zip(columns, (*bar, at), strict=True)) for bar, at in own.items()]) for own in sides
        ],
        "gaps": gaps,
    }


def _bar_of(call: Call, layer: str) -> tuple[str | None, ...]:
    op = call.name if call.kernel and call.kernel != call.name else None
    return call.kernel or call.name, op, None if layer.startswith("(") else layer


def _gaps_of(cause: Cause) -> list[str]:
    if not cause.is_confirmed:
        return []
    if any(call == IDLE_WAIT for call, _ in cause.shares):
        return _PLAIN_GAPS
    return [] if cause.edits else _GAPS.get(cause.kind, [])
