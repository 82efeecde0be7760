"""The stats of a batch of events: by name as columns, and all together as JSON members."""

import base64
import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.arrays import Codes, members
from profdb.readers.shared.timeline import NONE
from profdb.readers.xspace.columns import Kind, RawStats
from profdb.readers.xspace.planes import as_number, signed, text
from profdb.tables import MISSING, Floats, Ints


class Sparse(NamedTuple):
    """Values that only some events have."""

    event: Ints
    value: Ints

    def dense(self, length: int, absent: int = MISSING) -> Ints:
        values = np.full(length, absent, np.int64)
        values[self.event] = self.value
        return values

    def at(self, events: Ints) -> Ints:
        if not len(self.event):
            return np.full(len(events), MISSING)
        found = np.searchsorted(self.event, events, side="right") - 1
        return np.where(self.event[found] == events, self.value[found], MISSING)

    @staticmethod
    def joined(parts: Iterable["Sparse"]) -> "Sparse":
        empty = Sparse(np.zeros(0, np.int32), np.zeros(0, np.int64))
        return Sparse(*map(np.concatenate, zip(empty, *parts, strict=True)))


class Stats:
    """Stats repeat, so each distinct one is looked at once."""

    def __init__(self, raw: RawStats, names: dict[int, str]) -> None:
        self._counts, self._event_count = raw.counts, len(raw.counts)
        self._event = np.repeat(np.arange(self._event_count, dtype=np.int32), raw.counts)
        self._names, self._strings = names, raw.strings
        self._code, self._kind, self._value = raw.code, raw.kind.astype(np.int8), raw.value
        self._by_name: dict[str, list[Ints]] = {}
        for key, codes in members(raw.metadata_id):
            self._by_name.setdefault(names.get(key, f"stat_{key}"), []).append(codes)
        self._name_of_code = np.empty(len(raw.kind), np.min_scalar_type(len(self._by_name)))
        for number, name in enumerate(self._by_name):
            self._name_of_code[self._codes(name)] = number
        self._name_of_stat = self._name_of_code.take(self._code)

    def __len__(self) -> int:
        return self._event_count

    def drop_lookups(self) -> None:
        """Keep only what `json_members` needs."""
        del self._event, self._name_of_stat

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def integers(self, name: str) -> Sparse:
        codes = self._codes(name)
        values = self._value[codes]
        odd = np.flatnonzero((self._kind[codes] != Kind.SIGNED) & (self._kind[codes] != Kind.UNSIGNED))
        numbers = (as_number(self._python(code)) for code in codes[odd].tolist())
        values[odd] = [MISSING if number is None else signed(int(number)) for number in numbers]
        return self._spread(codes, values)

    def reals(self, name: str) -> Floats:
        codes = self._codes(name)
        numbers = np.array([*(as_number(self._python(code)) for code in codes.tolist()), None], np.float64)
        return numbers[self._spread(codes, np.arange(len(codes))).dense(self._event_count, NONE)]

    def texts(self, name: str, texts: Codes[str]) -> Sparse:
        """As codes of `texts`."""
        codes = self._codes(name)
        return self._spread(codes, np.array([texts(str(self._python(c))) for c in codes.tolist()], np.int64))

    def json_members(self) -> pa.ListArray:
        order, pieces = [np.zeros(0, np.int32)], [pa.array([], pa.string())]
        for name in self._by_name:
            key = json.dumps(name, ensure_ascii=False) + ":"
            named = self._codes(name)
            for kind, positions in members(self._kind[named]):
                order.append(codes := named[positions])
                pieces.append(pc.binary_join_element_wise(key, self._json_values(kind, codes), ""))
        place = np.empty(len(self._kind), np.int32)
        place[np.concatenate(order)] = np.arange(len(place))
        values = pa.DictionaryArray.from_arrays(place.take(self._code), pa.concat_arrays(pieces), safe=False)
        offsets = np.zeros(self._event_count + 1, np.int32)
        np.cumsum(self._counts, out=offsets[1:])
        return pa.ListArray.from_arrays(offsets, values)

    def _codes(self, name: str) -> Ints:
        return np.concatenate(self._by_name.get(name) or [np.zeros(0, np.int32)])

    def _spread(self, codes: Ints, values: Ints) -> Sparse:
        """From a value for each distinct stat of one name to the events that have them."""
        if not len(codes):
            return Sparse.joined(())
        by_code = np.full(len(self._kind), MISSING)
        by_code[codes] = values
        stats = np.flatnonzero(self._name_of_stat == self._name_of_code[codes[0]])
        found = Sparse(self._event.take(stats), by_code.take(self._code.take(stats)))
        known = found.value != MISSING
        return found if known.all() else Sparse(found.event[known], found.value[known])

    def _json_values(self, kind: int, codes: Ints) -> pa.Array:
        if kind in (Kind.SIGNED, Kind.UNSIGNED):
            values = self._value[codes]
            return pa.array(values.view(np.uint64) if kind == Kind.UNSIGNED else values).cast(pa.string())
        if kind == Kind.REAL:
            reals = self._value[codes].view(np.float64)
            return pa.array(reals, mask=~np.isfinite(reals)).cast(pa.string()).fill_null("null")
        return pa.array([json.dumps(self._python(code), ensure_ascii=False) for code in codes.tolist()])

    def _python(self, code: int) -> int | float | str | None:
        value = int(self._value[code])
        match int(self._kind[code]):
            case Kind.REFERENCE:
                return self._names.get(value, "")
            case Kind.TEXT:
                return text(self._strings[value])
            case Kind.BYTES:
                return base64.b64encode(self._strings[value]).decode()
            case Kind.REAL:
                return float(self._value[code].view(np.float64))
            case Kind.UNSIGNED:
                return value % 2**64
        return value if self._kind[code] == Kind.SIGNED else None
