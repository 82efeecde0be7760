"""Finding the tables in a log, and reading their cells. A long cell shifts the rest, so widths are not used."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from profdb.io.log_lines import COLOUR_CODE, prefix_pattern, printing_rank, without
from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.units import parse_amount

_TIME, _SHARE = r"-?\d{1,12}\.\d{1,9}(?:us|ms|s)", r"(?:-?[\d.]{1,20}%?|NaN|nan%)"
_SIZE = r"-?[\d.]{1,20} [KMG]?[bB]"
# What a title means, and how its cells look. Titles before PyTorch 1.7 have the word `total` more often.
_COLUMNS = {
    r"Self CPU (?:total )?%|CPU total %|Self \w+ %|\w+ total %": (None, _SHARE),
    r"Self CPU Mem": ("host_bytes", _SIZE),
    r"Self \w+ Mem": ("device_bytes", _SIZE),
    r"\w+ Mem": (None, _SIZE),
    r"Self CPU(?: total)?": ("host_self", _TIME),
    r"CPU total": ("host_total", _TIME),
    r"\w+ time avg": (None, _TIME),
    r"Self \w+": ("device_self", _TIME),
    r"\w+ total": ("device_total", _TIME),
    r"# of Calls|Number of Calls": ("calls", r"\d{1,15}"),
}
_TITLE = re.compile("|".join(f"({title})" for title in _COLUMNS))
_FOOTER = re.compile(rf"(Self )?(\w+) time total: +({_TIME})\b")
_ROW_LIKE = re.compile(r"\d%\s+\d+\.\d+(?:us|ms|s)\s")
_FLOPS_TITLE = re.compile(r"Total ([KMGTP]?)FLOPs")
# After the count of calls: a node's id, the shapes and the flops, each if it was asked for.
_SHAPES = re.compile(r"\s+(?:-?\d+\s+)?(?P<shapes>\[(?:[\d\[\]]|, ?)*)")
_FLOPS = re.compile(r"(?<=\s)\d{1,30}\.\d{3}(?!\S)")
_LONGEST_LINE = 20_000


class Entry(NamedTuple):
    """A row. Times are picoseconds."""

    name: str
    calls: int
    host_self: int
    host_total: int
    device_self: int
    device_total: int
    host_bytes: int | None
    device_bytes: int | None
    shapes: str | None
    flops: float | None


@dataclass
class Table:
    line: int
    titles: str
    rank: int | None
    # As the titles name it: `CUDA`, `XPU`. None if the table has no self times of a device.
    device: str | None
    entries: list[Entry] = field(default_factory=list)
    host_ps: int | None = None
    device_ps: int | None = None


class _Parser:
    def __init__(self, line: str, start: int, number: int) -> None:
        prefix = re.sub(r"(Name +Overload )?Name$", "", line[:start].rstrip()).rstrip()
        self._prefix, titles = prefix_pattern(prefix[-300:]), " ".join(line[start:].split())
        self._has_overloads = "Overload Name" in line
        cells, device = list[str](), None
        for title in _TITLE.finditer(titles):
            meaning, cell = list(_COLUMNS.values())[(title.lastindex or 1) - 1]
            if meaning and any(f"<{meaning}>" in each for each in cells):
                raise ReadError(f"has a profiler's table with two columns like {title[0]!r}.", line=number)
            cells.append(f"(?P<{meaning}>{cell})" if meaning else cell)
            device = title[0].removeprefix("Self ") if meaning == "device_self" else device
        self._cells = re.compile(r"(?<=\s)" + r"\s+".join(cells) + r"(?!\S)")
        if not {"calls", "host_self", "host_total"} <= self._cells.groupindex.keys():
            raise ReadError(
                "has a profiler's table whose lines are cut or wrapped. Save it to a file.", line=number
            )
        unit = _FLOPS_TITLE.search(titles)
        self._flops_unit = 1000.0 ** " KMGTP".index(unit[1] or " ") if unit else 0
        self.table = Table(number, titles, printing_rank(prefix + " "), device)

    def add_row(self, line: str) -> bool:
        if not (found := self._cells.search(line := without(self._prefix, line))):
            return False
        cells, name, rest = found.groupdict(), line[: found.start()].strip(), line[found.end() :]
        if self._has_overloads:
            name = re.split(r"\s{2}", name)[0]
        shapes = _SHAPES.match(rest) if "Input Shapes" in self.table.titles else None
        flops = _FLOPS.search(rest) if self._flops_unit else None
        self.table.entries.append(
            Entry(
                name or "(unnamed)",
                int(cells["calls"]),
                _picoseconds(cells["host_self"]),
                _picoseconds(cells["host_total"]),
                _picoseconds(cells.get("device_self")),
                _picoseconds(cells.get("device_total")),
                _bytes(cells.get("host_bytes")),
                _bytes(cells.get("device_bytes")),
                shapes["shapes"] if shapes else None,
                float(flops[0]) * self._flops_unit if flops else None,
            )
        )
        return True


def read_tables(source: Source, header: re.Pattern[str]) -> list[Table]:
    """Ranks that print at once are told apart by their prefixes."""
    tables: list[Table] = []
    parsers: dict[int | None, _Parser] = {}
    latest = None
    for number, raw in enumerate(source.lines(), 1):
        if ("%" not in raw and "time total" not in raw) or len(raw) > _LONGEST_LINE:
            continue
        line = COLOUR_CODE.sub("", raw)
        if found := header.search(line):
            latest = _Parser(line, found.start(), number)
            parsers[latest.table.rank] = latest
            tables.append(latest.table)
        elif parser := parsers.get(printing_rank(line), latest):
            table = parser.table
            if footer := _FOOTER.search(line):
                if footer[2] == "CPU" and table.host_ps is None:
                    table.host_ps = _picoseconds(footer[3])
                elif footer[2] == table.device and table.device_ps is None:
                    table.device_ps = _picoseconds(footer[3])
            elif table.host_ps is None and not parser.add_row(line) and _ROW_LIKE.search(line):
                source.report(
                    "warning", "damaged_row", "has a broken row, whose time is under (other).", number
                )
    if not (tables := [table for table in tables if table.entries]):
        raise ReadError("has no whole row of a profiler's table. Were its lines cut or wrapped?")
    return tables


def _picoseconds(cell: str | None) -> int:
    # Overlapping children can make a self time negative.
    return min(round(parse_amount(cell, "ps")), 2**62) if cell and not cell.startswith("-") else 0


def _bytes(cell: str | None) -> int | None:
    number, _, unit = (cell or "").partition(" ")
    try:
        return min(max(round(float(number) * 1024 ** "BKMG".index(unit[0].upper())), -(2**56)), 2**56)
    except ValueError:
        return None
