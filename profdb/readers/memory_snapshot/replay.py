"""Replaying a device's history. It names only requests, so a block's size follows from the room it had."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from profdb.model.purposes import GRADIENTS
from profdb.model.tables import MISSING
from profdb.readers.memory_snapshot.allocator import BlockRules
from profdb.readers.memory_snapshot.contents import Block, Device, Entry
from profdb.readers.memory_snapshot.stacks import Origin

_RESERVES = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}
_WHOLE_SEGMENTS = ("segment_alloc", "segment_free")


class Change(NamedTuple):
    block: Block
    is_free: bool
    time_us: int
    reserved_bytes: int
    origin: Origin


class _Addresses:
    """An ordered set of addresses, all of which are known beforehand."""

    def __init__(self, possible: Iterable[int]) -> None:
        self._sorted = sorted(set(possible))
        self._present = bytearray(len(self._sorted))

    def mark(self, address: int, is_present: bool) -> None:
        self._present[bisect_left(self._sorted, address)] = is_present

    def first(self, low: int, high: int) -> int | None:
        """From `low` to `high`, both included."""
        at = self._present.find(1, bisect_left(self._sorted, low), bisect_left(self._sorted, high + 1))
        return self._sorted[at] if at >= 0 else None

    def last_below(self, high: int) -> int | None:
        at = self._present.rfind(1, 0, bisect_left(self._sorted, high))
        return self._sorted[at] if at >= 0 else None


class Replay:
    """`changes` opens with the blocks that are older than the history, and ends in the state of the dump."""

    def __init__(self, device: Device, rules: BlockRules) -> None:
        self._rules, self._segments, self._history = rules, device.segments, device.history
        self._pool_edges = {
            edge for start in device.pools for edge in (start, start + device.segments[start])
        }
        actions = {entry.action for entry in self._history}
        # `skip_actions` can leave out any kind of entry.
        self._free = next(
            (each for each in ("free_completed", "free_requested", "free") if each in actions), None
        )
        final = {
            address: block
            for address, block in device.blocks.items()
            if not (block.awaits_free and self._free == "free_requested")
        }
        uses = [entry for entry in self._history if entry.action in ("alloc", self._free)]
        if "alloc" not in actions and len({entry.address for entry in uses} - final.keys()) < len(uses):
            # Addresses were reused unseen, so the frees alone do not tell what was held together.
            uses, self._free = [], None
        self.has_history = bool(uses)
        self.changes: list[Change] = []
        self.missing_allocations = self.missing_frees = 0
        self._failure: tuple[int, list[Block]] = 0, []
        self._live: dict[int, Block] = {}
        self._starts = _Addresses([*final, *(entry.address for entry in uses)])
        self._time_us = MISSING
        self._reserved_bytes = sum(self._segments.values()) - sum(
            _RESERVES.get(entry.action, 0) * entry.size_bytes for entry in self._history
        )
        self._ends = self._first_segment_ends()
        self._place_older_blocks(uses, final)
        self.older_blocks = len(self.changes)
        # How many changes came before the last failure.
        self.failed_after: int | None = None
        self._play()
        self._reach(final)

    def at_last_failure(self) -> tuple[int, dict[int, int]]:
        """The bytes in use when memory last ran out, and the size of each cached block by address."""
        at, in_use = self._failure
        segments = Counter(self._segments.items())
        for entry in self._history[at:]:
            segments[entry.address, entry.size_bytes] -= _RESERVES.get(entry.action, 0)
        stretches = [*segments.items(), *(((each.address, each.size_bytes), -1) for each in in_use)]
        steps: Counter[int] = Counter()
        for (address, size), sign in stretches:
            steps[address] += sign
            steps[address + size] -= sign
        # Free blocks join up within a segment only.
        walls = {
            address for (address, _), count in segments.items() if count > 0 and not self._rules.is_expandable
        }
        walls |= self._pool_edges
        sizes, level = {}, 0
        for start, end in pairwise(
            sorted(address for address, step in steps.items() if step or address in walls)
        ):
            if (level := level + steps[start]) > 0:
                sizes[start] = end - start
        return sum(block.size_bytes for block in in_use), sizes

    def _first_segment_ends(self) -> _Addresses:
        entries = [entry for entry in self._history if entry.action in _WHOLE_SEGMENTS]
        existed = {address + size: True for address, size in self._segments.items()}
        existed |= {
            each.address + each.size_bytes: each.action == "segment_free" for each in reversed(entries)
        }
        ends = _Addresses(existed)
        for end, is_present in existed.items():
            ends.mark(end, is_present)
        return ends

    def _place_older_blocks(self, uses: list[Entry], final: dict[int, Block]) -> None:
        first_use = {entry.address: entry for entry in reversed(uses)}
        freed = {address for address, entry in first_use.items() if entry.action != "alloc"}
        # From the top, since a block's size depends on what lies above it.
        for address in sorted(freed | (final.keys() - first_use.keys()), reverse=True):
            self._add(self._block(first_use[address]) if address in freed else final[address])

    def _play(self) -> None:
        last_failure = max(
            (at for at, entry in enumerate(self._history) if entry.action == "oom"), default=None
        )
        for at, entry in enumerate(self._history):
            self._time_us = entry.time_us
            if entry.action == "alloc":
                self._clear(entry.address, self._rules.rounded(entry.size_bytes))
                self._add(self._block(entry))
            elif entry.action == self._free:
                if entry.address not in self._live:
                    self.missing_allocations += 1
                    self._add(self._block(entry))
                self._remove(entry.address, entry.origin)
            elif sign := _RESERVES.get(entry.action):
                if sign < 0 and self.has_history:
                    self._clear(entry.address, entry.size_bytes)
                if entry.action in _WHOLE_SEGMENTS:
                    self._ends.mark(entry.address + entry.size_bytes, sign > 0)
                self._reserved_bytes += sign * entry.size_bytes
            elif at == last_failure:
                self._failure = at, list(self._live.values())
                self.failed_after = len(self.changes)

    def _reach(self, final: dict[int, Block]) -> None:
        for address in sorted(self._live.keys() - final.keys()):
            self._drop(address)
        for address, block in final.items():
            if address in self._live:
                self._live[address].size_bytes = block.size_bytes
            else:
                self.missing_allocations += 1
                self._add(block)

    def _block(self, entry: Entry) -> Block:
        rounded = self._rules.rounded(entry.size_bytes)
        end = entry.address + rounded
        if slack := self._rules.slack(rounded):
            limits = (each.first(end, end + slack) for each in (self._starts, self._ends))
            end = min(filter(None, limits), default=end)
        # A free's stack does not say where its block was made, but `zero_grad` shows what it was for.
        is_gradient = entry.origin.purpose == GRADIENTS
        origin = (
            entry.origin if entry.action == "alloc" else Origin(purpose=GRADIENTS if is_gradient else None)
        )
        return Block(entry.address, end - entry.address, entry.size_bytes, origin)

    def _clear(self, address: int, size_bytes: int) -> None:
        """Memory that is put to another use was freed before that, even if the history does not say so."""
        if address in self._live:
            self._drop(address)
        while self._free is None and (below := self._starts.last_below(address + size_bytes)) is not None:
            if below + self._live[below].size_bytes <= address:
                break
            self._drop(below)

    def _drop(self, address: int) -> None:
        self.missing_frees += 1
        self._remove(address, Origin())

    def _add(self, block: Block) -> None:
        self._live[block.address] = block
        self._starts.mark(block.address, True)
        self.changes.append(Change(block, False, self._time_us, self._reserved_bytes, block.origin))

    def _remove(self, address: int, origin: Origin) -> None:
        self._starts.mark(address, False)
        block = self._live.pop(address)
        # Without `context="all"`, a free repeats its allocation's stack.
        origin = Origin() if origin == block.origin and origin.source_line else origin
        self.changes.append(Change(block, True, self._time_us, self._reserved_bytes, origin))
