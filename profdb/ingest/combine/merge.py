"""Counting a capture once when several files describe it.

For each host, device and table, the richest file that has rows there replaces the others' rows. The measures
of `op_metrics` go by group, so that one file can give an op's time and another its flops.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.ingest.read.parts import Part
from profdb.ingest.read.places import Place, may_be_equal, places_of, share_a_device, stands_for_all_cores
from profdb.model.problems import Problem
from profdb.model.schema import OP_MEASURES
from profdb.model.tables import Mask, has_values, with_columns

# These only describe, and their views merge what several files say.
_DESCRIPTIVE_TABLES = {"devices", "environment"}
_OPS, _TIME = "op_metrics", "time"
# An op can be counted without having been timed.
_MEASURES = OP_MEASURES | {_TIME: ("self_time_ps", "time_share")}


class _Holding(NamedTuple):
    table: str
    # A group of `OP_MEASURES`.
    measure: str | None
    place: Place

    @property
    def subject(self) -> tuple[str | None, ...]:
        # Time on the host is other time than on the device, but an op's flops and bytes are the same ones.
        return self.table, self.measure, self.place.side if self.measure in (None, _TIME) else None


def merge(parts: list[Part]) -> tuple[list[Part], list[Problem]]:
    """The parts without what a richer part, or an earlier copy, already says. Those left empty are gone."""
    rivals = _Rivals(parts)
    merged, problems = {}, []
    for part in sorted(parts, key=_precedence):
        above = rivals.above(part)
        lost = rivals.covered(part, above)
        kept = _without(part, set(lost), rivals.holdings(part)) if lost else part
        if not lost or kept.table_names - _DESCRIPTIVE_TABLES:
            merged[part] = kept
        if winner := next((each for each in above if each in lost.values() and each.file != part.file), None):
            message = f"describes the same capture as {_name(winner)}, which counts once."
            problems.append(Problem(part.file.path, "info", "duplicate", message))
    for part, unplaced in rivals.unplaced.items():
        if part in merged:
            merged[part] = _without(merged[part], unplaced, rivals.holdings(merged[part]))
            if not merged[part].table_names - _DESCRIPTIVE_TABLES:
                del merged[part]
    return [merged[part] for part in parts if part in merged], problems + rivals.doubts()


def has_copies(parts: list[Part]) -> bool:
    """Whether any two may describe one capture. That needs none of their rows."""
    parts = [part for part in parts if not part.may_grow]
    rivals = _Rivals(parts)
    return any(rivals.above(part) for part in sorted(parts, key=lambda part: part.is_cut))


def _precedence(part: Part) -> tuple[int, ...]:
    ops = part.tables.get(_OPS)
    measures = sum(any(has_values(ops, name) for name in names) for names in _MEASURES.values()) if ops else 0
    return -part.richness, part.is_cut, -measures, part.file.archive is not None


class _Rivals:
    """Finds the parts that describe one capture, without comparing every rank with every other."""

    def __init__(self, parts: list[Part]) -> None:
        self._copies: dict[tuple[str | None, ...], list[Part]] = defaultdict(list)
        # By folder, richness and host.
        self._neighbours: dict[str, dict[int, dict[str | None, list[Part]]]] = defaultdict(dict)
        for part in parts:
            by_host = self._neighbours[_folder(part)].setdefault(part.richness, {})
            by_host.setdefault(part.host, []).append(part)
        self._may_be_unpacked = any(part.file.archive or part.is_cut for part in parts)
        self._holdings: dict[Part, list[_Holding]] = {}
        self._hosts: dict[tuple[Part, str | None], set[str]] = {}
        # What files without a host hold, and several hosts hold too. It would count twice, so it is left out.
        self.unplaced: dict[Part, set[_Holding]] = defaultdict(set)

    def above(self, part: Part) -> dict[Part, bool]:
        """The parts that go before this one, each with whether it is a copy. Call in order of precedence."""
        keys: list[tuple[str | None, ...]] = [(_folder(part), part.piece) if part.piece else (part.identity,)]
        copies = list(self._copies[keys[0]]) if any(keys[0]) else []
        if self._may_be_unpacked:
            keys.append(("unpacked", None, part.file.source().name))
            copies += [other for other in self._copies[keys[1]] if _is_unpacked_copy(part, other)]
        for key in keys:
            self._copies[key].append(part)
        richer = [
            other
            for richness, by_host in sorted(self._neighbours[_folder(part)].items(), reverse=True)
            if richness > part.richness
            for host in (by_host if part.host is None else (part.host, None))
            for other in by_host.get(host, ())
            if part.coincides(other)
        ]
        found = dict.fromkeys(richer, False) | dict.fromkeys(copies, True)
        return {other: is_copy for other, is_copy in found.items() if _one_job(part, other)}

    def covered(self, part: Part, above: dict[Part, bool]) -> dict[_Holding, Part]:
        """The part's holdings that others replace, each with the first that does."""
        theirs = defaultdict(list)
        for other, is_copy in above.items():
            for holding in self.holdings(other):
                theirs[holding.subject].append((other, holding, is_copy))
        lost = {}
        for holding in self.holdings(part) if above else ():
            for other, its, is_copy in theirs[holding.subject]:
                if not _overlap(its.place, holding.place):
                    continue
                if is_copy or self._is_decided(other, its.place, holding.place):
                    lost[holding] = other
                    break
                self.unplaced[other].add(its)
        return lost

    def holdings(self, part: Part) -> list[_Holding]:
        if part not in self._holdings:
            self._holdings[part] = list(_holdings(part))
        return self._holdings[part]

    def doubts(self) -> list[Problem]:
        return [
            Problem(
                part.file.path,
                "warning",
                "unknown_host",
                "names no host, and several have its device. So what their own files say too is left out of it. "
                "Put it in a run of its own, or name its rank in the file's name.",
            )
            for part in self.unplaced
        ]

    def _is_decided(self, richer: Part, its_place: Place, poorer_place: Place) -> bool:
        """Without a host, a file could be of any host that has its device, unless it adds up all cores."""
        if its_place.host is not None or poorer_place.host is None:
            return True
        if (key := (richer, its_place.device)) not in self._hosts:
            is_whole_job = any(stands_for_all_cores(each.place.device) for each in self.holdings(richer))
            self._hosts[key] = set() if is_whole_job else self._hosts_with(richer, its_place.device)
        return len(self._hosts[key]) <= 1

    def _hosts_with(self, part: Part, device: str | None) -> set[str]:
        return {
            place.host
            for by_host in self._neighbours[_folder(part)].values()
            for others in by_host.values()
            for other in others
            if _one_job(part, other) and part.coincides(other)
            for _, _, place in self.holdings(other)
            if place.host and device in (None, place.device)
        }


def _folder(part: Part) -> str:
    return posixpath.dirname(part.file.path)


def _name(part: Part) -> str:
    return posixpath.basename(part.file.path)


def _one_job(one: Part, other: Part) -> bool:
    return may_be_equal(one.host, other.host) and may_be_equal(one.framework, other.framework)


def _is_unpacked_copy(part: Part, other: Part) -> bool:
    """Of two files with one name, but for a compression suffix. Unpacking may have stopped half way."""
    is_same = part.sha256 == other.sha256 or (part.is_cut and part.coincides(other))
    is_beside = _folder(part) == _folder(other) and part.file != other.file
    return is_same and (is_beside or part.file.archive != other.file.archive)


def _overlap(one: Place, other: Place) -> bool:
    return may_be_equal(one.host, other.host) and share_a_device(one, other)


def _holdings(part: Part) -> Iterator[_Holding]:
    for staged in part.staged:
        if staged.table not in _DESCRIPTIVE_TABLES:
            yield from (_Holding(staged.table, None, place) for place in staged.places)
    for name, table in part.tables.items():
        codes, places = places_of(table)
        if name == _OPS:
            for measure, columns in _MEASURES.items():
                held = np.unique(codes[_any(table[column].is_valid() for column in columns)])
                yield from (_Holding(name, measure, places[code]) for code in held)
        elif name not in _DESCRIPTIVE_TABLES:
            yield from (_Holding(name, None, place) for place in places)


def _without(part: Part, lost: set[_Holding], held: list[_Holding]) -> Part:
    tables = {}
    for name, table in part.tables.items():
        if name == _OPS and any(holding.table == _OPS for holding in lost):
            table = _remaining_ops(table, set(held) - lost)
        else:
            codes, places = places_of(table)
            table = table.filter(
                np.array([_Holding(name, None, place) not in lost for place in places])[codes]
            )
        if len(table):
            tables[name] = table
    staged = [
        each for each in part.staged if lost.isdisjoint(_Holding(each.table, None, at) for at in each.places)
    ]
    kept = replace(part, tables=tables, staged=staged)
    return kept if "allocations" in kept.table_names else replace(kept, traced_steps=[])


def _remaining_ops(ops: pa.Table, kept: set[_Holding]) -> pa.Table:
    codes, places = places_of(ops)
    columns, says_more = dict[str, pa.ChunkedArray](), np.zeros(len(ops), bool)
    for measure, names in OP_MEASURES.items():
        stays = np.array([_Holding(_OPS, measure, place) in kept for place in places])[codes]
        columns |= {name: pc.if_else(stays, ops[name], None) for name in names}
        nonzero = (pc.not_equal(ops[name], 0).fill_null(False) for name in names)
        says_more |= stays if measure == _TIME else stays & _any(nonzero)
    return with_columns(ops, columns).filter(says_more)


def _any(conditions: Iterable[pa.ChunkedArray]) -> Mask:
    holds: Mask = np.logical_or.reduce([each.to_numpy() for each in conditions])
    return holds
