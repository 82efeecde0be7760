"""Where a table's rows belong: on which host, device and side."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.model.arrays import group
from profdb.model.profile import CPU
from profdb.model.tables import Ints, text_codes


class Place(NamedTuple):
    """None is unknown, or a column that the table does not have."""

    host: str | None
    device: str | None
    side: str | None


def places_of(table: pa.Table) -> tuple[Ints, list[Place]]:
    """Each row's position in a list of the distinct places."""
    absent = np.full(len(table), -1, np.int8), list[str]()
    columns = [text_codes(table[name]) if name in table.column_names else absent for name in Place._fields]
    codes, first = group(*(codes for codes, _ in columns))
    rows = ([names[codes[row]] if codes[row] >= 0 else None for codes, names in columns] for row in first)
    return codes, [Place(*row) for row in rows]


def stands_for_all_cores(device: str | None) -> bool:
    return device not in (None, CPU) and ":" not in (device or "")


def share_a_device(one: Place, other: Place) -> bool:
    # Formats disagree on the device of host work: the CPU, or the accelerator that the work is for.
    if one.device is None or other.device is None or "host" in (one.side, other.side):
        return True
    # A format that does not number its accelerators often guesses their kind too.
    if stands_for_all_cores(one.device) or stands_for_all_cores(other.device):
        return CPU not in (one.device, other.device)
    return one.device == other.device


def may_be_equal(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other
