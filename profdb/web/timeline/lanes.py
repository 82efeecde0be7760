"""Bars as the page takes them: in lanes, in which no two overlap, with each text written once."""

from collections import defaultdict
from functools import lru_cache

from profdb.model.aliases import Row
from profdb.model.arrays import Codes
from profdb.model.categories import is_communication, is_compute
from profdb.web.tables import table

# Asynchronous ops overlap. Beyond so many lanes, they are drawn over each other.
_MOST_LANES_OF_A_LEVEL = 6
# Rounded times let neighbours overlap by this part of their length.
_SLIGHT_OVERLAP = 0.25
_TEXTS = ("name", "op", "layer", "activity", "launch_track")
_NUMBERS = ("since", "until", "count", "busy", "id", "launch", "launch_depth")
_PLACE = ("panel", "device", "track", "kind", "depth")


def in_lanes(bars: list[Row]) -> Row:
    """The bars are in order of time."""
    texts: Codes[str] = Codes()
    levels: dict[tuple[object, ...], list[list[Row]]] = defaultdict(list)
    for bar in bars:
        bar["activity"] = _activity(bar["category"], bar["name"])
        lanes = levels[tuple(bar[name] for name in _PLACE)]
        shown = {name: bar[name] for name in _NUMBERS}
        shown |= {name: None if bar[name] is None else texts(bar[name]) for name in _TEXTS}
        _free_lane(lanes, bar).append(shown)
    return {
        "lanes": [
            dict(zip(_PLACE, place, strict=True)) | {"row": row} | table(own)
            for place, lanes in levels.items()
            for row, own in enumerate(lanes)
        ],
        "texts": texts.items,
    }


def _free_lane(lanes: list[list[Row]], bar: Row) -> list[Row]:
    for lane in lanes:
        last = lane[-1]
        overlap = last["until"] - bar["since"]
        shorter = min(last["until"] - last["since"], bar["until"] - bar["since"])
        if bar["kind"] != "event" or bar["count"] or last["count"] or overlap <= _SLIGHT_OVERLAP * shorter:
            return lane
    if len(lanes) < _MOST_LANES_OF_A_LEVEL:
        lanes.append([])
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
