"""`*_kernel_trace.csv`: kernels without their launches, on agents that it only numbers."""

import csv
import re
from collections.abc import Iterator
from functools import cache
from operator import itemgetter

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness
from profdb.model.timeline import NONE
from profdb.readers.rocprof import records
from profdb.readers.rocprof.records import Record
from profdb.readers.shared.gpu.names import RangeNames
from profdb.readers.shared.gpu.profiles import Facts
from profdb.readers.shared.gpu.recording import Process

_COLUMNS = ("start_timestamp", "end_timestamp", "agent_id", "queue_id", "kernel_name")
_KIND = "KERNEL_DISPATCH"


def read(source: Source, header: re.Pattern[str]) -> Iterator[Profile]:
    return records.profiles(
        _records(source, header), Facts(records.ADVICE, Richness.PLAIN_TRACE), RangeNames(), source
    )


def _records(source: Source, header: re.Pattern[str]) -> Iterator[Record]:
    pid = re.search(r"(\d{1,9})_kernel_trace", source.name)
    process = Process(None, int(pid[1]) if pid else source.ordinal)
    lane_of = cache(
        lambda agent, queue: records.queue_lane(process, (agent.split() or "0")[-1], queue.strip())
    )
    sizes_at: list[int | None] = []
    titles, separator, wanted = list[str](), ",", itemgetter(*range(len(_COLUMNS)))
    for number, line in enumerate(source.lines(), 1):
        is_row = _KIND in line if "kind" in titles else line.strip() and not header.search(line[:2000])
        if is_row and titles:
            cells = _cells(line, separator)
            if len(cells) < len(titles) and not line.endswith("\n"):
                source.report("warning", "cut", "is cut short: its last line is incomplete.", number)
                return
            if len(cells) != len(titles):
                raise ReadError(f"is damaged: a row has {len(cells)} of {len(titles)} cells.", line=number)
            start, end, agent, queue, name = wanted(cells)
            sizes = (int(cells[at]) if at is not None and cells[at].isdecimal() else None for at in sizes_at)
            label = records.dispatch_label(name.strip(), *sizes)
            yield _time(start, number), _time(end, number), lane_of(agent, queue), label, NONE
        elif header.search(line[:2000]):
            separator = max(",;\t|", key=line.count)
            titles = [title.strip().lower() for title in _cells(line, separator)]
            # A logger's prefix sticks to the first title.
            titles[0] = re.split(r"\W+", titles[0].strip('"'))[-1]
            if lacking := [name for name in _COLUMNS if name not in titles]:
                raise ReadError(
                    f"has an unknown layout: it lacks the column {lacking[0]}.", "unsupported", number
                )
            wanted = itemgetter(*map(titles.index, _COLUMNS))
            sizes_at = [titles.index(name) if name in titles else None for name in records.SIZES]
        elif titles and line.count(separator) >= len(titles) // 2 and any(map(str.isdecimal, line)):
            raise ReadError(f"is damaged: a row is no {_KIND}.", line=number)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _time(cell: str, line: int) -> int:
    if not (cell := cell.strip()).isdecimal() or len(cell) > 19:
        raise ReadError(
            f"has the time {cell[:40]!r}, which is no whole number of nanoseconds. "
            "A spreadsheet rounds such times: ingest the file as rocprofv3 wrote it.",
            line=line,
        )
    return int(cell)
