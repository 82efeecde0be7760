"""How large a change must be to count, however certain it is."""

from dataclasses import dataclass

from profdb.model.errors import ProfdbError

MIN_EFFECT, MIN_SHARE, MIN_RUNS = 0.05, 0.005, 3
# A diff fails no build, so it can show smaller things.
DIFF_MIN_SHARE = 0.001


@dataclass(frozen=True)
class Thresholds:
    # As a part of the thing's own size.
    min_effect: float = MIN_EFFECT
    # As a part of the whole step.
    min_share: float = MIN_SHARE

    def __post_init__(self) -> None:
        if not (0 <= self.min_effect < 100 and 0 <= self.min_share <= 1):
            raise ProfdbError("The minimum effect and share are fractions, such as 0.05 for 5%.")
