"""Numbers as people read them. A column's name says its unit."""

import math
import re
from collections.abc import Callable

from profdb.model.errors import ProfdbError

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")
_SCALES: dict[str, dict[str, float]] = {
    "ps": {"ps": 1, "ns": 10**3, "us": 10**6, "µs": 10**6, "ms": 10**9, "s": 10**12},
    "bytes": {f"{prefix.lower()}b": 1000**power for power, prefix in enumerate(_PREFIXES)}
    | {f"{prefix.lower()}ib": 1024**power for power, prefix in enumerate(_PREFIXES) if prefix},
    "per_s": {"": 1, "k": 10**3, "m": 10**6},
    "fraction": {"": 1, "%": 0.01},
}
_EXAMPLES = {"ps": "50ms", "bytes": "8GB", "per_s": "1200 or 1.2k", "fraction": "40%"}
_AGGREGATE = re.compile(r'(?:sum|min|max|avg|mean|median|any_value|first|last)\((?:\w+\.)?"?(\w+)"?\)')


def time_text(ps: float) -> str:
    return _scaled(ps, ("ps", "ns", "µs", "ms", "s")) if ps else "0"


def size_text(size: float) -> str:
    return _scaled(size, tuple(f"{prefix}B" for prefix in _PREFIXES))


def flops_text(flops: float) -> str:
    return _scaled(flops, tuple(f"{prefix}flop" for prefix in _PREFIXES))


def percent_text(fraction: float) -> str:
    return "<0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"


def change_text(fraction: float) -> str:
    return f"{fraction:+,.1%}" if round(fraction, 3) else "0.0%"


_UNITS: dict[str, Callable[[float], str]] = {
    r"(.*_)?ps": time_text,
    r"(.*_)?bytes_per_s": lambda rate: f"{size_text(rate)}/s",
    r"(.*_)?flops_per_s": lambda rate: f"{flops_text(rate)}/s",
    r"(.*_)?per_s": lambda rate: f"{rate:,.{0 if abs(rate) >= 1000 else 2}f}/s",
    r"(.*_)?bytes|bytes_accessed": size_text,
    r"(.*_)?flops": flops_text,
    r"(.*_)?(change|drift)": change_text,
    r"(.*_)?(fraction|utilization|share)": percent_text,
}


def formatter(column: str) -> Callable[[float], str] | None:
    """How to print a column's numbers, if its name gives a unit."""
    name = inner[1] if (inner := _AGGREGATE.fullmatch(column)) else column
    plain = next((text for pattern, text in _UNITS.items() if re.fullmatch(pattern, name)), None)
    if plain and name.startswith(("delta_", "net_")) and plain is not change_text:
        return lambda amount: f"{'+' if amount > 0 else ''}{plain(amount)}"
    return plain


def unit_of_column(column: str) -> str:
    return next((unit for unit in ("ps", "bytes", "per_s") if column.endswith(f"_{unit}")), "fraction")


def parse_amount(amount: object, unit: str) -> float:
    """`12.5ms` in `ps`, or `8GB` in `bytes`. A number that is no text is in that unit already."""
    if isinstance(amount, int | float):
        value = float(amount)
    else:
        found = re.fullmatch(
            r"((?:\d{1,18}(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?) ?([\w%]*)(?:/s)?", str(amount).lower()
        )
        value = float(found[1]) * _SCALES[unit].get(found[2], math.nan) if found else math.nan
    if not 0 <= value < math.inf or (unit == "fraction" and value > 1):
        raise ProfdbError(f"Write {amount!r} with a unit, as in {_EXAMPLES[unit]}.")
    return round(value) if unit in ("ps", "bytes") else value


def parse_seconds(amount: float | str) -> float:
    """`90`, `90s`, `10m` or `1h`."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?(s|m|min|h|)", str(amount).strip().lower())
    if not found or not float(found[1]):
        raise ProfdbError(f"{amount!r} is no length of time. Write it as 90s, 10m or 1h.")
    return float(found[1]) * {"m": 60, "min": 60, "h": 3600}.get(found[2], 1)


def _scaled(amount: float, units: tuple[str, ...]) -> str:
    if not math.isfinite(amount):
        return str(amount)
    power = 0
    while power < len(units) - 1 and round(abs(amount) / 1000**power, 2) >= 1000:
        power += 1
    return f"{amount / 1000**power:,.{2 if power else 0}f} {units[power]}"
