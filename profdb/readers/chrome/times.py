"""Microseconds, as JSON writes them, to exact picoseconds."""

import re
from decimal import Decimal
from typing import NamedTuple

import msgspec
import numpy as np

from profdb.model import limits
from profdb.model.profile import PS_PER_US
from profdb.model.tables import MISSING, Floats, Ints
from profdb.readers.chrome.events import Decoded

# Below these, a float still holds six, three and no decimals.
_EXACT_TO_PS, _EXACT_TO_NS, _EXACT_TO_US = 2**33, 2**43, 2**53
_NOT_WHOLE = re.compile(r'"ts"\s*:\s*+(?!\d++\s*[,}])')
_MOST_US = 2**60


class _Stamp(msgspec.Struct, gc=False):
    ts: Decimal | None = None


class Stamps(NamedTuple):
    """Dates in picoseconds do not fit 64 bits, so the fraction stands apart until the origin is known."""

    us: Ints
    fraction_ps: Ints

    def since(self, origin_us: int) -> Ints:
        most = limits.SPAN_PS // PS_PER_US
        return np.clip(self.us - origin_us, -most, most) * PS_PER_US + self.fraction_ps


def stamps(run: Decoded) -> Stamps:
    times = np.fromiter([each.ts for each in run.events], np.float64)
    us, fraction_ps = _split(np.nan_to_num(times).clip(-_MOST_US, _MOST_US))
    inexact = np.flatnonzero((us >= _EXACT_TO_NS) & (us < _MOST_US))
    if len(inexact) and (us[inexact].max() >= _EXACT_TO_US or _NOT_WHOLE.search(run.text)):
        written = msgspec.json.decode(run.text, type=list[_Stamp])
        exact = [divmod(int((written[at].ts or 0) * PS_PER_US), PS_PER_US) for at in inexact.tolist()]
        us[inexact], fraction_ps[inexact] = np.array(exact, np.int64).T
    us[np.isnan(times)] = MISSING
    return Stamps(us, fraction_ps)


def durations_ps(run: Decoded) -> Ints:
    most = limits.SPAN_PS // PS_PER_US - 1
    lengths = np.fromiter([each.dur or 0.0 for each in run.events], np.float64)
    us, fraction_ps = _split(np.nan_to_num(lengths).clip(-most, most))
    return us * PS_PER_US + fraction_ps


def _split(microseconds: Floats) -> tuple[Ints, Ints]:
    whole = np.floor(microseconds)
    fraction = microseconds - whole
    fraction_ps = np.where(whole < _EXACT_TO_PS, np.rint(fraction * 1e6), np.rint(fraction * 1e3) * 1e3)
    return whole.astype(np.int64), fraction_ps.astype(np.int64)
