"""The buffer assignments that XLA writes with `--xla_dump_to`: one file for each compiled program."""

import re
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness, digest
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.buffers import (
    Allocation,
    Change,
    Origin,
    Value,
    holder_rows,
    mark_peak,
    peak_rows,
)
from profdb.readers.shared.xla.names import opcode

_ASSIGNMENT, _USAGE = "-buffer-assignment.txt", "-memory-usage-report.txt"
# Newer versions write the total, the values' origins and their lifetimes to files of their own.
_CONTINUATIONS = ("-buffer-assignment-values.txt", "-live-range.txt")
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
_OP_NAME, _SOURCE = re.compile(r'op_name="([^"]*)"'), re.compile(r'source_file="([^"]*)" source_line=(\d+)')


class _Dump:
    def __init__(self, source: Source) -> None:
        self.allocations: list[Allocation] = []
        self.total_bytes: int | None = None
        self.is_tiled = False
        self._by_id: dict[str, Value] = {}
        self._by_name: dict[str, list[tuple[int, Value]]] = defaultdict(list)
        self._changes: list[tuple[int, Change]] = []
        self._described: Value | None = None
        self.ends_whole = False
        for number, line in enumerate(source.lines(), 1):
            self._read_line(line, number)
            self.ends_whole = line.endswith("\n")
        for name in _beside(source.name)[1:]:
            for line in source.companions[name].lines() if name in source.companions else ():
                self._read_line(line, None)
        mark_peak([change for _, change in sorted(self._changes, key=itemgetter(0))])

    def _read_line(self, line: str, number: int | None) -> None:
        if self.total_bytes is None:
            self._read_allocations(line, number)
        else:
            self._read_details(line)

    def _read_allocations(self, line: str, number: int | None) -> None:
        if (value := _VALUE.search(line[:5000])) and self.allocations:
            self.is_tiled |= ":T(" in value[6]
            made = Value(value[2], int(value[5]), int(value[4]), _LAYOUT.sub("", value[6]).strip()[:200])
            self.allocations[-1].values.append(made)
            self._by_id[value[1]] = made
            if self.allocations[-1].is_arena:
                self._by_name[value[2] + (value[3] or "{}")].append((len(self.allocations), made))
        elif found := _ALLOCATION.search(line):
            if int(found[1]) != len(self.allocations):
                raise ReadError(f"is damaged: allocation {len(self.allocations)} is missing.", line=number)
            kinds = ("preallocated-temp" in line, ", parameter " in line, "maybe-live-out" in line)
            self.allocations.append(Allocation(int(found[2]), int(found[3] or 0), *kinds))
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
            for allocation, value in self._by_name.pop(lifetime[1], ()):
                # An instruction makes its result before it lets go of its operands.
                self._changes.append((2 * int(lifetime[2]), Change(allocation, value, True)))
                self._changes.append((2 * int(lifetime[3]) + 1, Change(allocation, value, False)))


def _read(source: Source) -> Iterator[Profile]:
    if source.name.endswith(_USAGE):
        raise ReadError(
            f"repeats a buffer assignment with rounded sizes. Give the file that ends in {_ASSIGNMENT}.",
            "foreign",
        )
    dump = _Dump(source)
    listed = sum(allocation.size_bytes for allocation in dump.allocations)
    if dump.total_bytes is None:
        if not (dump.allocations and dump.ends_whole and dump.allocations[-1].values):
            raise ReadError("is cut short: it ends before the line `Total bytes used`. Copy it again.")
        message = (
            "lacks the line `Total bytes used`, so it may be cut short and its peak too low. Newer XLA writes that "
            f"line and the layers to a file that ends in {_CONTINUATIONS[0]}: ingest the whole folder."
        )
        source.report("warning", "cut", message)
    elif listed != dump.total_bytes:
        raise ReadError(
            f"is damaged: its allocations hold {listed:,} bytes, and its total is {dump.total_bytes:,}."
        )
    named = re.search(r"(cpu|gpu)_after_optimizations", source.name)
    device = named[1].upper() if named else "TPU" if dump.is_tiled else "XLA"
    profile = Profile(Richness.SUMMARY)
    profile.add("memory_peaks", peak_rows(dump.allocations, device))
    profile.add("allocations", holder_rows(dump.allocations, device))
    profile.identity = digest((source.name, dump.allocations))
    yield profile


def _beside(name: str) -> list[str]:
    stem = name.removesuffix(_ASSIGNMENT)
    return [stem + ending for ending in (_USAGE, *_CONTINUATIONS)] if stem != name else []


READERS = [
    Reader(
        "xla-buffer-assignment",
        "The buffer assignments in an XLA dump.",
        _read,
        lambda source: source.name.endswith(_USAGE),
        file_names=rf"{re.escape(_ASSIGNMENT)}$",
        finds_inside=_START,
        derived_names=_beside,
    )
]
