"""Finding tfprof's tables in a text, and parsing their rows by the legend."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from profdb.io.log_lines import COLOUR_CODE, prefix_pattern
from profdb.io.source import Source
from profdb.model.errors import ReadError

LEGEND = re.compile(r"node name \| ")
ROOT = "_TFProfRoot"

_BYTES = {"B": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9}
_TIME = {"us": 10**6, "ms": 10**9, "sec": 10**12}
_COUNT = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_MEASURES = {
    "requested bytes": ("requested_bytes", _BYTES),
    "output bytes": ("output_bytes", _BYTES),
    "peak bytes": ("peak_bytes", _BYTES),
    "residual bytes": ("residual_bytes", _BYTES),
    "execution time": ("time", _TIME),
    "total execution time": ("time", _TIME),
    "accelerator execution time": ("device", _TIME),
    "cpu execution time": ("host", _TIME),
    "# parameters": ("parameters", _COUNT),
    "# float_ops": ("flops", _COUNT),
}
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d{1,6})?)([A-Za-z]*)")
_UNIT_WORD = re.compile(r" (params|float_ops|flops|ops)$")
_SHARES = re.compile(r" ?\([\w.\-]+%, ([\w.\-]+)%\)$")
# A long type touches its first value, which has at most three digits before the point.
_TOUCHING = re.compile(r"(.*?(?:V\d)?)(\d{1,3}(?:\.\d\d)?[A-Za-z]{0,3})")
_COUNTS = re.compile(r"(\d{1,15}|--)(?:/\d+)?(?:\|(\d{1,15}|--)(?:/\d+)?)?")
_TREE_ROW = re.compile(r"( *)(\S.*) \(([^()]*)\)")
_TREE_CELL = re.compile(r"[( ](--|\d[\d.]*[A-Za-z]*)/\d[\d.]*[A-Za-z ]")


class Amount(NamedTuple):
    value: int
    # How far the printed value can be from the true one.
    error: float = 0


@dataclass
class Row:
    name: str
    depth: int = 0
    own: dict[str, Amount] = field(default_factory=dict)
    # Tree views print totals, and the op view prints shares in percent.
    total: dict[str, Amount] = field(default_factory=dict)
    share: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    devices: str = ""
    op_types: str = ""


@dataclass
class Table:
    legend: list[str]
    rows: list[Row] = field(default_factory=list)

    @property
    def is_tree(self) -> bool:
        return bool(self.rows) and self.rows[0].name == ROOT


def tables(source: Source) -> Iterator[Table]:
    table, prefix, has_banner = None, re.compile(""), False
    for number, raw in enumerate(source.lines(), 1):
        line = COLOUR_CODE.sub("", raw) if "\x1b" in raw else raw
        legend = LEGEND.search(line)
        if table and (legend or "=End of Report=" in line or "=Options=" in line):
            yield table
            table, has_banner = None, False
        has_banner |= "=Model Analysis Report=" in line
        if legend:
            table = Table([name.strip() for name in line[legend.end() :].split(" | ")])
            prefix = prefix_pattern(line[: legend.start()][-300:])
        elif table:
            own_prefix = prefix.match(line)
            try:
                _add_row(table, line[own_prefix.end() if own_prefix else 0 :].rstrip())
            except ValueError as error:
                if raw.endswith("\n"):
                    raise ReadError(f"is damaged: {error}.", line=number) from error
                has_banner = True
    if table:
        if has_banner:
            source.report("warning", "cut", "is cut short: its last report does not end.")
        yield table


def _add_row(table: Table, line: str) -> None:
    """Lines that do not look like rows are the log's own."""
    if table.is_tree or line.startswith(f"{ROOT} ("):
        row = _TREE_ROW.fullmatch(line) if len(line) < 10**5 else None
        if row and (_TREE_CELL.search(line) or (line.startswith(("  ", ROOT)) and not _has_measures(table))):
            table.rows.append(_tree_row(table.legend, row[2], len(row[1]) // 2, row[3].split(", ")))
        elif _TREE_CELL.search(line) and line.startswith(("  ", ROOT)):
            raise ValueError("a row does not end")
    elif re.search(r"\w \(\d+\.\d\d%,", line) or (not _has_measures(table) and re.search(r"\d\|\d+$", line)):
        table.rows.append(_op_row(table.legend, re.split(r"(?<!%),(?: +|$)", line)))


def _has_measures(table: Table) -> bool:
    return any(name in _MEASURES for name in table.legend)


def _op_row(legend: list[str], cells: list[str]) -> Row:
    if len(cells) != len(legend) and not (legend[-1] == "input shapes" and len(cells) == len(legend) - 1):
        raise ValueError(f"a row has {len(cells)} cells, and its legend names {len(legend)}")
    row = Row("")
    for column, cell in zip(legend, cells, strict=False):
        shares = _SHARES.search(cell[-40:])
        text = _UNIT_WORD.sub("", cell.removesuffix(shares[0]) if shares else cell).strip()
        if not row.name:
            row.name, text = _split_name(text)
        if column in _MEASURES:
            if not shares:
                raise ValueError(f"the cell {cell.strip()[:40]!r} lacks its shares")
            name, units = _MEASURES[column]
            row.own[name], row.share[name] = _amount(text, units), float(shares[1])
        else:
            _describe(row, column, text)
    return row


def _split_name(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition(" ")
    if not name and (touching := _TOUCHING.fullmatch(text[-40:])):
        return text[:-40] + touching[1], touching[2]
    return (name.strip(), value) if name else (value, "")


def _tree_row(legend: list[str], name: str, depth: int, cells: list[str]) -> Row:
    row = Row(name, depth)
    # A variable's shape comes first, and has no place in the legend.
    if legend[0] == "# parameters" and len(cells) > 1 and "/" not in cells[0]:
        cells = cells[1:]
    for column in legend:
        # An empty device is left out.
        if column == "assigned devices" and not (cells and cells[0].startswith(("/", "|"))):
            continue
        cell, cells = (cells[0], cells[1:]) if cells else ("", [])
        if column in _MEASURES:
            measure, units = _MEASURES[column]
            own, _, total = _UNIT_WORD.sub("", cell).partition("/")
            row.total[measure] = _amount(total, units)
            if own != "--":
                row.own[measure] = _amount(own, units)
        elif "N/A in code view" not in cell:
            _describe(row, column, cell)
    return row


def _describe(row: Row, column: str, text: str) -> None:
    if column == "assigned devices":
        row.devices = text
    elif column == "op types":
        row.op_types = text
    elif column.startswith(("op occurrence", "op count")):
        counts = _COUNTS.fullmatch(text)
        if not counts or ("|" in column and counts[2] is None):
            raise ValueError(f"{text[:40]!r} is no count")
        named = {"occurrences": counts[1], "defined_count": counts[2]}
        row.counts = {name: int(number) for name, number in named.items() if number not in (None, "--")}


def _amount(text: str, units: dict[str, int]) -> Amount:
    parsed = _AMOUNT.fullmatch(text)
    if not parsed or parsed[2] not in units:
        raise ValueError(f"{text[:40]!r} is no amount in {', '.join(filter(None, units))}")
    unit = units[parsed[2]]
    # Averages over steps are cut to whole microseconds and bytes.
    return Amount(int(Decimal(parsed[1]) * unit), min(units.values()) + (unit * 0.005 if "." in text else 0))
