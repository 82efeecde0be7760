"""Finding the tables of `nsys stats`, and reading their cells in the user's locale."""

import csv
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from profdb.io.log_lines import COLOUR_CODE, prefix_pattern, printing_rank, without
from profdb.io.source import Source
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.readers.nsys_stats import numbers

_PS_PER_UNIT = {"ns": 10**3, "us": 10**6, "µs": 10**6, "μs": 10**6, "ms": 10**9, "s": 10**12, "sec": 10**12}
_STARTS_ROW = re.compile(r'[\s|"]*\d{1,3}(?:[.,]\d+)?%?"?\s*[\s,;|]\s*"?\d')
# What stands between two reports, and the titles of those that hold no times.
_OTHER_TABLE = re.compile(
    r"\*\* .{1,100}:|Processing \[|Executing '|Statistics.{0,20}:|Total \(\w*B\)|Start \(\w+\)"
)
_LONGEST_LINE = 100_000
_TIME_TITLE = re.compile(r"Total Time|Av|Med|Min|Max|StdDev")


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
        # By line. Their numbers are read once all of them have shown the decimal mark.
        self._rows: dict[int, list[str]] = {}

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
            self._rows[number] = [cells[0].removesuffix("%"), *cells[1 : len(titles)]]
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

    def decimal_marks(self) -> set[str]:
        rows = self._rows.values()
        times = [at for at, title in enumerate(self.table.titles) if _TIME_TITLE.match(title)]
        return numbers.decimal_marks(
            (cells[0] for cells in rows),
            (cells[2] for cells in rows),
            (cells[at] for cells in rows for at in times),
        )

    def finished(self, files_mark: str | None) -> Table:
        """A log can hold tables from several locales, so a table's own mark goes first."""
        mark = _only_mark([self]) or files_mark
        self.table.entries = [self._entry(cells, mark, line) for line, cells in self._rows.items()]
        return self.table

    def _entry(self, cells: list[str], mark: str | None, line: int) -> Entry:
        share, time, count = cells[:3]
        is_whole = self._ps_per_unit == _PS_PER_UNIT["ns"]
        # Where nothing shows the mark, it is the point that nsys itself writes.
        if mark is None and not is_whole and "," in time:
            raise ReadError(
                f"does not show whether its decimal mark is a comma or a point, so the time {time[:40]} can be read "
                "in two ways. Save the report as nsys wrote it, or in nanoseconds.",
                line=line,
            )
        time_ps = int(numbers.number(time, None if is_whole else mark or ".", line) * self._ps_per_unit)
        calls = int(numbers.number(count, None, line))
        if max(time_ps, calls) > limits.SPAN_PS:
            raise ReadError("is damaged: a time is longer than 53 days.", line=line)
        percent = float(numbers.number(share, "," if "," in share else ".", line))
        category = dict(zip(self.table.titles, cells, strict=True)).get("Category")
        return Entry(cells[-1], percent, time_ps, calls, category)


def read_tables(source: Source, header: re.Pattern[str]) -> list[Table]:
    started: list[_Parser] = []
    parsers: dict[int | None, _Parser] = {}
    latest = None
    for number, raw in enumerate(source.lines(), 1):
        if len(raw) > _LONGEST_LINE or not (latest or "Total Time" in raw):
            continue
        line = COLOUR_CODE.sub("", raw)
        if found := header.search(line):
            latest = _Parser(line, found, number)
            parsers[latest.table.rank] = latest
            started.append(latest)
        elif parser := parsers.get(printing_rank(line), latest):
            if _OTHER_TABLE.search(line):
                del parsers[parser.table.rank]
                latest = next(reversed(parsers.values()), None)
            else:
                parser.add_line(line, number, source)
    files_mark = _only_mark(started)
    return [parser.finished(files_mark) for parser in started]


def _only_mark(parsers: list[_Parser]) -> str | None:
    marks = set().union(*(parser.decimal_marks() for parser in parsers))
    return marks.pop() if len(marks) == 1 else None
