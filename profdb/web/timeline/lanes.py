"""Bars as the page takes them: in lanes, in which no two overlap, with each text written once."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from profdb.model.aliases import Row
from profdb.model.arrays import Codes
from profdb.model.categories import is_communication, is_compute
from profdb.web.tables import table

# Asynchronous ops overlap. Beyond so many lanes, they are drawn over each other.
_MOST_LANES_OF_A_LEVEL = 6
# Rounded times let neighbours overlap by this part of the later one's length.
_SLIGHT_OVERLAP = 0.25
# A bar that is a smaller part of the span cannot be seen, and is worth no lane of its own.
_VISIBLE_PART = 1 / 4000
_TEXTS = ("name", "op", "layer", "activity", "launch_track")
_NUMBERS = ("since", "until", "count", "busy", "id", "launch", "launch_depth")
_PLACE = ("panel", "device", "track", "kind", "depth")


@dataclass
class _Lane:
    until: int
    bars: list[Row] = field(default_factory=list)


def in_lanes(bars: list[Row], span_ps: int) -> Row:
    """The bars are in order of time."""
    texts: Codes[str] = Codes()
    levels: dict[tuple[object, ...], list[_Lane]] = defaultdict(list)
    for bar in bars:
        bar["activity"] = _activity(bar["category"], bar["name"])
        lanes = levels[tuple(bar[name] for name in _PLACE)]
        shown = {name: bar[name] for name in _NUMBERS}
        shown |= {name: None if bar[name] is None else texts(bar[name]) for name in _TEXTS}
        lane = _free_lane(lanes, bar, span_ps)
        lane.bars.append(shown)
        # Joined bars only seem to reach into a longer neighbour.
        lane.until = lane.until if bar["count"] else max(lane.until, bar["until"])
    return {
        "lanes": [
            dict(zip(_PLACE, place, strict=True)) | {"row": row} | table(own.bars)
            for place, lanes in levels.items()
            for row, own in enumerate(lanes)
        ],
        "texts": texts.items,
    }


def _free_lane(lanes: list[_Lane], bar: Row, span_ps: int) -> _Lane:
    length = bar["until"] - bar["since"]
    fits_anywhere = bar["kind"] != "event" or bar["count"] or length < _VISIBLE_PART * span_ps
    for lane in lanes:
        if fits_anywhere or lane.until - bar["since"] <= _SLIGHT_OVERLAP * length:
            return lane
    if len(lanes) < _MOST_LANES_OF_A_LEVEL:
        lanes.append(_Lane(bar["since"]))
    return lanes[-1]


@lru_cache(2**12)
def _activity(category: str | None, name: str) -> str | None:
    if category is None:
        return None
    return (
        "communication"
        if is_communication(category, name)
        else "compute"
        if is_compute(category, name)
        else "copy"
    )
