"""Numbers as the user's locale writes them. A file has one decimal mark."""

import re
from collections.abc import Iterable
from decimal import Decimal

from profdb.model.errors import ReadError

_GROUPED = re.compile(r"\d{1,3}(?:[,.'’ \xa0\u202f]\d{2,3}){0,8}[,.'’ \xa0\u202f]\d{3}")
_NUMBER = re.compile(r"\d[\d,.'’ \xa0\u202f]{0,40}")
_OTHER_MARK = {",": ".", ".": ","}


def decimal_marks(shares: Iterable[str], counts: Iterable[str], others: Iterable[str]) -> set[str]:
    """The marks that these cells show to be the decimal one. Percentages are small, and counts whole."""
    marks = {mark for share in shares for mark in _OTHER_MARK if mark in share}
    marks |= {
        _OTHER_MARK[cell[-4]] for cell in counts if _GROUPED.fullmatch(cell) and cell[-4] in _OTHER_MARK
    }
    return marks | set(filter(None, map(_shown_mark, others)))


def _shown_mark(cell: str) -> str | None:
    """None where the mark could as well stand between thousands, as in `3,125`."""
    found = re.findall(r"[.,]", cell) if _NUMBER.fullmatch(cell) else []
    if not found:
        return None
    last: str = found[-1]
    if found.count(last) > 1:
        return _OTHER_MARK[last]
    return None if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) else last


def number(cell: str, decimal_mark: str | None, line: int) -> Decimal:
    """Without a decimal mark, the number is whole, and any mark between groups of digits is a separator."""
    whole, _, fraction = (
        cell.partition(decimal_mark) if decimal_mark else (re.sub(r"[.,]0{1,2}$", "", cell), "", "")
    )
    digits = re.sub(r"\D", "", whole) if _GROUPED.fullmatch(whole) else whole
    if not re.fullmatch(r"[0-9]{1,20}\.[0-9]{0,20}", plain := f"{digits}.{fraction}"):
        raise ReadError(
            f"has {cell[:40]!r} where a number should be. Save the report as nsys wrote it.", line=line
        )
    return Decimal(plain)
