"""Every number that decides a verdict or names a cause. `docs/comparing.md` says how they work together."""

import re
from typing import NamedTuple

from profdb.model.errors import ProfdbError

# The defaults of the options. Smaller changes are seldom worth a failed build.
MIN_EFFECT, MIN_SHARE, MIN_RUNS = 0.05, 0.005, 3
# A change of work gets a name from this part of `min_share`, since several small ones can add up to it.
NAMING_PART = 0.2
# What "most of", "a notable part of" and "nearly all of" mean wherever a cause is named.
MOST, NOTABLE, NEARLY_ALL = 0.5, 0.1, 0.8

# Gains and losses are level if they differ by less than this part of the smaller. A CPU's times scatter more.
LEVEL_MARGIN = {"device": 0.05, "host": 0.15}
# The same for convolutions with other kernels, which cuDNN's search picks anew in every run.
AUTOTUNED_MARGIN = 0.3
# How far the time that follows from an op's flops or bytes is off, as a part of the change.
COST_MODEL_ERROR = 0.5
# Two products are an adapter if the width between them is at most this part of the widths around.
LOW_RANK = 1 / 8
# Edits are one cause within the largest layers that hold no more of the model than this.
PLACE_SHARE = 1 / 3
# A wait is told by line where each of its lines holds this part of its change.
OWN_LINE_SHARE = 0.15

# Strides and padding round a size that follows from the input's, by up to this part of it.
ROUNDED_SIZE = 0.03

# An earlier run gives its step time if this part of its work or less differs from the latest's,
# and its ops' times up to the second.
SAME_WORK, SIMILAR_WORK = 0.01, 0.1
# Batches that vary by themselves count as the same size within this factor of the baseline's.
RAGGED_RANGE = 2
# Against too few runs to show what is usual, calls of free size are other work if their flops differ by this.
FREE_COST_TOLERANCE = 0.25

# Erratic times, such as a CPU's, fail a check only against this many runs.
RUNS_TO_CONFIRM = 5
# With fewer runs, waiting fails where this many steps each wait this many times as long as the baseline's long waits.
STEPS_TO_CONFIRM, CLEARLY_LONGER = 3, 2
# A value is an outlier this many standard deviations from the median, among this many values or more.
OUTLIER_DEVIATIONS, VALUES_TO_TELL_OUTLIERS = 3, 5
# Among fewer steps, the longest is a stall from this many times the median.
STALL_FACTOR = 1.5

# The chance that unchanged code fails a test of each kind. Within a kind, larger parts get more of it.
FALSE_ALARM_RATES = {"layer": 0.0065, "op": 0.0005, "everything": 0.003, "figure": 0.001}
# The chance that a search finds a shift in a whole history that has none.
FALSE_SHIFT_RATE = 0.01
# The standard deviation between runs, in logarithms, until there are enough runs to measure it.
PART_SPREAD = {"host": 0.06, "device": 0.02, "exact": 0.01}
WHOLE_SPREAD = {"host": 0.15, "device": 0.03, "exact": 0.02}
# Drift is measured if this much of the work is unchanged. A GPU drifts so little that a poor guess is worse than none.
UNCHANGED_TO_MEASURE_DRIFT = {"host": 0.02, "device": 0.5}
# In logarithms: how far apart the unchanged parts of a run lie, and how far machines tend to drift.
DRIFT_AGREEMENT, USUAL_DRIFT = 0.1, 0.5

# How long `ab` goes on without a clear answer, in seconds.
MAX_SECONDS = 120
# The chance that the true change lies beyond one given end of its interval. It is low, since `ab` looks often.
TIMING_ERROR_RATE = 0.005
# In logarithms: how far two processes of the same code differ for good, by their layout in memory and the like.
PROCESS_SPREAD = {"host": 0.015, "device": 0.005}
# One pair of processes cannot show that it is unusual.
ROUNDS_TO_STOP = 2
# Fewer turns show too little of the noise to end a round early, or to tell a stall.
TURNS_TO_JUDGE = 20
# A turn has a stall where its sides differ by this many standard deviations.
STALL_DEVIATIONS = 5
# Stalls are the code's where one side has this many standard deviations more of them than chance would give it.
LOPSIDED_DEVIATIONS = 2


class Thresholds(NamedTuple):
    # As a part of the thing's own size.
    min_effect: float = MIN_EFFECT
    # As a part of the whole step.
    min_share: float = MIN_SHARE

    @staticmethod
    def parse(min_effect: float | str, min_share: float | str) -> "Thresholds":
        return Thresholds(_fraction("effect", min_effect), _fraction("share", min_share))


def _fraction(name: str, given: float | str) -> float:
    """A bare 5 would quietly mean 500%, and let everything pass."""
    found = re.fullmatch(r"(\d*\.?\d+(?:e-\d+)?) ?(%?)", str(given).strip().lower())
    if found is None or (not found[2] and float(found[1]) >= 1):
        raise ProfdbError(f"The minimum {name} cannot be {given}. Write it as 5%, or as the fraction 0.05.")
    return float(found[1]) / (100 if found[2] else 1)
