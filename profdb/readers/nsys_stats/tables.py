"""Finding the tables of `nsys stats`, and reading their cells in the user's locale."""

import csv
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from profdb.io.log_lines import COLOUR_CODE, prefix_pattern, printing_rank, without
from profdb.io.source import Source
from profdb.model import limits
from profdb.model.errors import ReadError

_PS_PER_UNIT = {"ns": 10**3, "us": 10**6, "µs": 10**6, "μs": 10**6, "ms": 10**9, "s": 10**12, "sec": 10**12}
_GROUPED = re.compile(r"\d{1,3}(?:[,.'’ \xa0\u202f]\d{2,3}){0,8}[,.'’ \xa0\u202f]\d{3}")
_STARTS_ROW = re.compile(r'[\s|"]*\d{1,3}(?:[.,]\d+)?%?"?\s*[\s,;|]\s*"?\d')
# What stands between two reports, and the titles of those that hold no times.
_OTHER_TABLE = re.compile(
    r"\*\* .{1,100}:|Processing \[|Executing '|Statistics.{0,20}:|Total \(\w*B\)|Start \(\w+\)"
)
_LONGEST_LINE = 100_000


class Entry(NamedTuple):
    name: str
    percent: float
    time_ps: int
    calls: int
    # `CUDA_KERNEL`, `MEMORY_OPER` or `CUDA_API`, in the summaries that mix them.
    category: str | None


@dataclass
class Table:
    line: int
    titles: list[str]
    rank: int | None
    entries: list[Entry] = field(default_factory=list)


class _Parser:
    def __init__(self, line: str, header: re.Match[str], number: int) -> None:
        self._separator = header[1].strip(" ")[:1]
        prefix = line[: header.start()].rstrip(' \t"' + self._separator)
        self._prefix = prefix_pattern(prefix[-300:])
        self._name_at = 0
        titles = self._cells(line[len(prefix) :], 0)
        self._first = next((at for at, title in enumerate(titles) if title), 0)
        while titles and not titles[-1]:
            titles.pop()
        self.table = Table(number, titles[self._first :], printing_rank(prefix + " "))
        if len(self.table.titles) < 4 or (unit := header[2] or "ns") not in _PS_PER_UNIT:
            raise ReadError("has a table of nsys stats with unknown columns or units.", "unsupported", number)
        self._ps_per_unit = _PS_PER_UNIT[unit]

    def add_line(self, whole_line: str, number: int, source: Source) -> None:
        line, titles = without(self._prefix, whole_line).rstrip("\n"), self.table.titles
        if not self._separator and (ruler := re.fullmatch(r"(?: *-+ )+ *(-+) *", line[:2000])):
            self._name_at = ruler.start(1)
        if not _STARTS_ROW.match(line.lstrip(",;")):
            return
        cells = self._cells(line, len(titles) - 1)[self._first :]
        is_whole = len(cells) >= len(titles) and cells[len(titles) - 1] and not any(cells[len(titles) :])
        if not is_whole and not whole_line.endswith("\n"):
            source.report("warning", "cut", "is cut short: its last line is incomplete.", number)
        elif is_whole:
            self.table.entries.append(self._entry(dict(zip(titles, cells, strict=False)), cells, number))
        elif len(cells) > 2 and all(re.fullmatch(r"[\d.,' %]+", cell) for cell in cells[:3]):
            raise ReadError(
                f"is damaged: a row has {len(cells)} cells, and its table {len(titles)}.", line=number
            )

    def _cells(self, line: str, most_splits: int) -> list[str]:
        if self._separator:
            try:
                cells = next(
                    csv.reader([line.strip("\n")], delimiter=self._separator, skipinitialspace=True), []
                )
            except csv.Error:
                return []
            return [cell.strip() for cell in cells]
        if most_splits and "GridXYZ" in self.table.titles:
            # A grid's three sizes stand as far apart as cells do.
            numbers = re.split(r"\s{2,}", line[: self._name_at].strip())
            return [*numbers[:most_splits], line[self._name_at :].strip()]
        return re.split(r"\s{2,}", line.strip(), maxsplit=most_splits)

    def _entry(self, by_title: dict[str, str], cells: list[str], number: int) -> Entry:
        share, time, count = cells[0].removesuffix("%"), cells[1], cells[2]
        # The percentage always has a decimal place, and so shows the locale's mark.
        mark = "," if "," in share else "."
        is_whole = self._ps_per_unit == _PS_PER_UNIT["ns"]
        time_ps = int(_number(time, None if is_whole else mark, number) * self._ps_per_unit)
        calls = int(_number(count, None, number))
        if max(time_ps, calls) > limits.SPAN_PS:
            raise ReadError("is damaged: a time is longer than 53 days.", line=number)
        name = cells[len(self.table.titles) - 1]
        return Entry(name, float(_number(share, mark, number)), time_ps, calls, by_title.get("Category"))


def read_tables(source: Source, header: re.Pattern[str]) -> list[Table]:
    tables: list[Table] = []
    parsers: dict[int | None, _Parser] = {}
    latest = None
    for number, raw in enumerate(source.lines(), 1):
        if len(raw) > _LONGEST_LINE or not (latest or "Total Time" in raw):
            continue
        line = COLOUR_CODE.sub("", raw)
        if found := header.search(line):
            latest = _Parser(line, found, number)
            parsers[latest.table.rank] = latest
            tables.append(latest.table)
        elif parser := parsers.get(printing_rank(line), latest):
            if _OTHER_TABLE.search(line):
                del parsers[parser.table.rank]
                latest = next(reversed(parsers.values()), None)
            else:
                parser.add_line(line, number, source)
    return tables


def _number(cell: str, decimal_mark: str | None, line: int) -> Decimal:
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
