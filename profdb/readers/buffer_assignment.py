"""The buffer assignments that XLA writes with `--xla_dump_to`: one file for each compiled program."""

import re
from collections import defaultdict
from collections.abc import Iterator

from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness, digest
from profdb.readers.shared.names import opcode
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.source import Source
from profdb.readers.shared.xla_buffers import (
    Allocation,
    Origin,
    Value,
    holder_rows,
    peak_rows,
)

_ASSIGNMENT, _USAGE = "-buffer-assignment.txt", "-memory-usage-report.txt"
_START = re.compile(r"BufferAssignment:[^\n]{0,200}\n[^\n]{0,200}allocation 0: ")
# Versions before 2024 print an address too.
_ALLOCATION = re.compile(r"\ballocation (\d{1,9}): (?:0x\w+, )?size (\d{1,18})(?=[,:])(?:, color (\d{1,9}))?")
_VALUE = re.compile(
    r"value: <(\d+) ([^\s{>]+)(\{[\d,]*})?[^>]*> \(size=(\d{1,18}),offset=(\d{1,18})\): (\S.*)"
)
_TOTAL = re.compile(r"Total bytes used: (\d{1,18})")
_USED = re.compile(r"<(\d+) [^\s>]+[^>]*>\s*$")
_LAYOUT = re.compile(r"(?<=])\{[^}]*}|/\*index=\d+\*/")
_LIFETIME = re.compile(r"([^\s{]+\{[\d,]*}):(\d{1,9})-(\d{1,9})\s*$")
_PEAK = re.compile(r"Live ranges at (\d{1,9}) \(peak\)")
_OP_NAME, _SOURCE = re.compile(r'op_name="([^"]*)"'), re.compile(r'source_file="([^"]*)" source_line=(\d+)')
_SPACE_TOTAL = re.compile(r"\(color=(\d{1,9})\)\nTotal bytes: (\d{1,18})")


class _Dump:
    def __init__(self, source: Source) -> None:
        self.allocations: list[Allocation] = []
        self.total_bytes: int | None = None
        self.is_tiled = False
        self._by_id: dict[str, Value] = {}
        self._by_name: dict[str, list[Value]] = defaultdict(list)
        self._lifetimes: dict[str, range] = {}
        self._described: Value | None = None
        for number, line in enumerate(source.lines(), 1):
            if self.total_bytes is None:
                self._read_allocations(line, number)
            else:
                self._read_details(line)

    def _read_allocations(self, line: str, number: int) -> None:
        if (value := _VALUE.search(line[:5000])) and self.allocations:
            self.is_tiled |= ":T(" in value[6]
            made = Value(value[2], int(value[5]), int(value[4]), _LAYOUT.sub("", value[6]).strip()[:200])
            self.allocations[-1].values.append(made)
            self._by_id[value[1]] = made
            self._by_name[value[2] + (value[3] or "{}")].append(made)
        elif found := _ALLOCATION.search(line):
            if int(found[1]) != len(self.allocations):
                raise ReadError(f"is damaged: allocation {len(self.allocations)} is missing.", line=number)
            self.allocations.append(
                Allocation(int(found[2]), int(found[3] or 0), "preallocated-temp" in line)
            )
        elif (total := _TOTAL.search(line)) and self.allocations:
            self.total_bytes = int(total[1])

    def _read_details(self, line: str) -> None:
        if "from instruction:" in line and self._described:
            scope, where = _OP_NAME.search(line), _SOURCE.search(line)
            op_type = opcode(self._described.op, line[:5000])
            self._described.origin = Origin(op_type, scope and scope[1], where and f"{where[1]}:{where[2]}")
        elif len(line) > 1000:
            return
        elif used := _USED.search(line):
            self._described = self._by_id.get(used[1])
        elif "}:" in line and (lifetime := _LIFETIME.search(line)):
            self._lifetimes[lifetime[1]] = range(int(lifetime[2]), int(lifetime[3]) + 1)
        elif peak := _PEAK.search(line):
            for name, moments in self._lifetimes.items():
                for value in self._by_name.pop(name, ()):
                    value.is_live = int(peak[1]) in moments
            self._lifetimes = {}


def _read(source: Source) -> Iterator[Profile]:
    if source.name.endswith(_USAGE):
        raise ReadError(
            f"repeats a buffer assignment with rounded sizes. Give the file that ends in {_ASSIGNMENT}.",
            "foreign",
        )
    dump = _Dump(source)
    if dump.total_bytes is None:
        raise ReadError("is cut short: it ends before the line `Total bytes used`. Copy it again.")
    if (listed := sum(allocation.size_bytes for allocation in dump.allocations)) != dump.total_bytes:
        raise ReadError(
            f"is damaged: its allocations hold {listed:,} bytes, and its total is {dump.total_bytes:,}."
        )
    named = re.search(r"(cpu|gpu)_after_optimizations", source.name)
    device = named[1].upper() if named else "TPU" if dump.is_tiled else "XLA"
    profile = Profile(Richness.SUMMARY)
    profile.add("memory_peaks", peak_rows(dump.allocations, device))
    profile.add("allocations", holder_rows(dump.allocations, device))
    profile.identity = digest(dump.allocations)
    yield profile


def _reports_of(name: str) -> list[str]:
    return [name.removesuffix(_ASSIGNMENT) + _USAGE] if name.endswith(_ASSIGNMENT) else []


READERS = [
    Reader(
        "xla-buffer-assignment",
        "The buffer assignments in an XLA dump.",
        _read,
        lambda source: source.name.endswith(_USAGE),
        file_names=rf"{re.escape(_ASSIGNMENT)}$",
        finds_inside=_START,
        derived_names=_reports_of,
    )
]
