"""The peaks of accelerators: the vendors' dense 16-bit figures, and the user's own."""

import csv
import math
from pathlib import Path
from typing import Any

from profdb.model.errors import ProfdbError
from profdb.query.sql_files import read_text

_HEADER = ["device_type", "peak_flops_per_s", "peak_bytes_per_s"]


def device_peaks(users_file: Path) -> list[dict[str, Any]]:
    built_in = _rows(Path(__file__).with_name("peaks.csv"), is_users=False)
    return built_in + (_rows(users_file, is_users=True) if users_file.exists() else [])


def _rows(path: Path, is_users: bool) -> list[dict[str, Any]]:
    lines = [[cell.strip() for cell in line] for line in csv.reader(read_text(path).splitlines())]
    if lines[:1] != [_HEADER]:
        raise ProfdbError(f"{path} must start with the line {','.join(_HEADER)}.")
    rows = []
    for number, cells in enumerate(lines[1:], 2):
        if not any(cells):
            continue
        try:
            values = [cells[0], *map(_peak, cells[1:])]
            rows.append(dict(zip(_HEADER, values, strict=True)) | {"is_users": is_users})
        except ValueError:
            raise ProfdbError(
                f"{path} (line {number}) needs a name and two peaks, such as L4,121e12,300e9."
            ) from None
    return rows


def _peak(cell: str) -> float | None:
    if cell and not 0 < float(cell) < math.inf:
        raise ValueError(cell)
    return float(cell) if cell else None
