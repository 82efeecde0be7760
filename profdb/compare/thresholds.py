"""How large a change must be to count, however certain it is."""

import re
from typing import NamedTuple

from profdb.model.errors import ProfdbError

MIN_EFFECT, MIN_SHARE, MIN_RUNS = 0.05, 0.005, 3
# A diff fails no build, so it can show smaller things.
DIFF_MIN_SHARE = 0.001


class Thresholds(NamedTuple):
    # As a part of the thing's own size.
    min_effect: float = MIN_EFFECT
    # As a part of the whole step.
    min_share: float = MIN_SHARE

    @staticmethod
    def parse(min_effect: float | str, min_share: float | str) -> "Thresholds":
        return Thresholds(_fraction("effect", min_effect), _fraction("share", min_share))

    def are_reached(self, change: float, size: float, whole: float) -> bool:
        return abs(change) > 0 and abs(change) >= max(self.min_effect * size, self.min_share * whole)


def _fraction(name: str, given: float | str) -> float:
    """A bare 5 would quietly mean 500%, and let everything pass."""
    found = re.fullmatch(r"(\d*\.?\d+(?:e-\d+)?) ?(%?)", str(given).strip().lower())
    if found is None or (not found[2] and float(found[1]) >= 1):
        raise ProfdbError(f"The minimum {name} cannot be {given}. Write it as 5%, or as the fraction 0.05.")
    return float(found[1]) / (100 if found[2] else 1)
