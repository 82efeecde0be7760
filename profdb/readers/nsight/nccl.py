"""The sizes and groups that NCCL attaches to its own NVTX ranges."""

import struct
from collections import Counter, defaultdict
from contextlib import suppress

import msgspec

from profdb.io.sqlite import Database, integer
from profdb.model.collectives import Collective, collective_kind, gathered_bytes
from profdb.model.timeline import Label

_SIZE, _GROUP, _RANKS, _RANK = "Message size [bytes]", "NCCL communicator ID", "No. of ranks", "Rank"
_FORMATS = {_SIZE: "<q", _GROUP: "<Q", _RANKS: "<i", _RANK: "<i"}
# A domain, a schema, the payload's size and its end.
_HEADER = struct.Struct("<4Q")


class Nccl:
    """Takes each thread's calls in the order of their starts."""

    def __init__(self, database: Database) -> None:
        self._offsets: dict[tuple[int, int], dict[str, int]] = defaultdict(dict)
        entries = database.rows("NVTX_PAYLOAD_SCHEMA_ENTRIES", "domainId? schemaId? name? offset?")
        for domain, schema, name, offset in entries:
            if name in _FORMATS:
                self._offsets[domain, schema][name] = integer(offset) or 0
        self._group_sizes: dict[int | None, int] = {}
        self._grouped: dict[int, list[Collective]] = defaultdict(list)
        self._open_groups = Counter[int]()
        # By thread: the size of the largest group that it joined, and its rank there.
        self.places: dict[int, tuple[int, int]] = {}

    def described(self, label: Label, thread: int, packed: object, json_text: object) -> Label:
        facts = self._facts(packed, json_text)
        if _RANKS in facts and _RANK in facts:
            self._group_sizes[facts.get(_GROUP)] = facts[_RANKS]
            if facts[_RANKS] > self.places.get(thread, (0, 0))[0]:
                self.places[thread] = facts[_RANKS], facts[_RANK]
        if label.name == "ncclGroupStart":
            if not self._open_groups[thread]:
                self._grouped.pop(thread, None)
            self._open_groups[thread] += 1
        elif label.name == "ncclGroupEnd":
            # Groups nest, and only the end of the outermost launches. A capture can begin inside one.
            self._open_groups[thread] = max(self._open_groups[thread] - 1, 0)
            if not self._open_groups[thread] and (grouped := self._grouped.pop(thread, None)):
                return label._replace(collective=_together(grouped))
        elif label.collective and _SIZE in facts:
            sent = self._collective(label.name, facts)
            self._grouped[thread].append(sent)
            return label._replace(collective=sent)
        return label

    def _collective(self, name: str, facts: dict[str, int]) -> Collective:
        kind, group_size = name.removeprefix("nccl"), self._group_sizes.get(facts.get(_GROUP))
        size: int | None = facts[_SIZE]
        if collective_kind(name) in ("all_gather", "reduce_scatter", "all_to_all"):
            size = gathered_bytes(facts[_SIZE], group_size)
        group = f"{facts[_GROUP]:x}" if _GROUP in facts else None
        return Collective(kind, group, group_size, size if size and 0 < size < 2**50 else None, True)

    def _facts(self, packed: object, json_text: object) -> dict[str, int]:
        """A payload that cannot be read leaves the size unknown."""
        with suppress(struct.error, msgspec.DecodeError, RecursionError, OverflowError):
            if isinstance(packed, bytes):
                offsets = self._offsets.get(_HEADER.unpack_from(packed)[:2], {})
                return {
                    n: struct.unpack_from(_FORMATS[n], packed, _HEADER.size + at)[0]
                    for n, at in offsets.items()
                }
            if isinstance(json_text, str):
                stated = msgspec.json.decode(json_text, type=dict)
                return {name: stated[name] for name in _FORMATS if type(stated.get(name)) is int}
        return {}


def _together(calls: list[Collective]) -> Collective:
    """The end of a group launches one kernel for all its calls. What is sent and received counts once."""
    sizes = Counter[str | None]()
    for call in calls:
        sizes[call.kind] += call.size_bytes or 0
    kind = "SendRecv" if sizes.keys() == {"Send", "Recv"} else calls[0].kind
    return calls[0]._replace(kind=kind, size_bytes=min(max(sizes.values()), 2**60) or None)
