"""The rows of `stored.device_peaks`: the user's own peaks, and then the built-in ones."""

import csv
import math
from pathlib import Path
from typing import Any

from profdb.model.errors import ProfdbError
from profdb.model.peaks import name_pattern, peak_rules
from profdb.query.sql_files import read_text

_HEADER = ["device_type", "peak_flops_per_s", "peak_bytes_per_s"]


def device_peaks(users_file: Path) -> list[dict[str, Any]]:
    """`device_type` is a pattern, and the first row that matches holds."""
    rows = _users_rows(users_file) if users_file.exists() else []
    rows.sort(key=lambda row: -len(row["device_type"]))
    for pattern, (_, teraflops, gigabytes, *_) in peak_rules():
        rows.append(
            _row(pattern, teraflops and teraflops * 1e12, gigabytes and gigabytes * 1e9, is_users=False)
        )
    return rows


def _row(*values: object, is_users: bool) -> dict[str, Any]:
    return dict(zip(_HEADER, values, strict=True)) | {"is_users": is_users}


def _users_rows(path: Path) -> list[dict[str, Any]]:
    lines = [[cell.strip() for cell in line] for line in csv.reader(read_text(path).splitlines())]
    if lines[:1] != [_HEADER]:
        raise ProfdbError(f"{path} must start with the line {','.join(_HEADER)}.")
    rows = []
    for number, cells in enumerate(lines[1:], 2):
        if not any(cells):
            continue
        try:
            rows.append(_row(name_pattern(cells[0]), *map(_peak, cells[1:]), is_users=True))
        except ValueError:
            raise ProfdbError(
                f"{path} (line {number}) needs a name and two peaks, such as L4,121e12,300e9."
            ) from None
    return rows


def _peak(cell: str) -> float | None:
    if cell and not 0 < float(cell) < math.inf:
        raise ValueError(cell)
    return float(cell) if cell else None
