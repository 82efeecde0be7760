"""The stats of a batch of events: by name as columns, and all together as JSON members."""

import base64
import copy
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.model.arrays import Codes, distinct, members
from profdb.model.tables import MISSING, Floats, Ints, Mask
from profdb.readers.xspace.columns import Kind, RawStats
from profdb.readers.xspace.planes import as_number, signed, text

_as_json = json.JSONEncoder(ensure_ascii=False).encode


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


class Stats:
    """Stats repeat, so each distinct one is looked at once."""

    def __init__(self, raw: RawStats, names: dict[int, str]) -> None:
        self._counts, self._names, self._strings = raw.counts, names, raw.strings
        self._code, self._kind, self._value = raw.code, raw.kind, raw.value
        ids, first = distinct(raw.metadata_id)
        self._present: Codes[str] = Codes()
        numbers = [self._present(names.get(key, f"stat_{key}")) for key in raw.metadata_id[first].tolist()]
        self._name_of_code = np.array(numbers, np.min_scalar_type(len(numbers))).take(ids)
        self._name_of_stat = self._name_of_code.take(self._code)
        self._event = np.repeat(np.arange(len(self), dtype=np.int32), raw.counts)

    def __len__(self) -> int:
        return len(self._counts)

    def __contains__(self, name: str) -> bool:
        return name in self._present

    def drop_lookups(self) -> None:
        """Keep only what `json_members` needs."""
        del self._event, self._name_of_stat

    def only_of(self, events: Mask) -> "Stats":
        """For look-ups that pass over the other events."""
        chosen, stats = copy.copy(self), np.flatnonzero(events.take(self._event))
        chosen._event, chosen._code = self._event[stats], self._code[stats]
        chosen._name_of_stat = self._name_of_stat[stats]
        return chosen

    def integers(self, name: str) -> Sparse:
        event, code = self._find(name)
        values, kind = self._value[code], self._kind[code]
        odd = np.flatnonzero((kind != Kind.SIGNED) & (kind != Kind.UNSIGNED))
        values[odd] = self._converted(code[odd], _as_integer, np.int64)
        known = values != MISSING
        return Sparse(event, values) if known.all() else Sparse(event[known], values[known])

    def reals(self, name: str) -> Floats:
        event, code = self._find(name)
        values = np.full(len(self), np.nan)
        values[event] = self._converted(code, as_number, np.float64)
        return values

    def texts(self, name: str, texts: Codes[str]) -> Sparse:
        """As codes of `texts`."""
        event, code = self._find(name)
        valued = self._kind[code] != Kind.NONE.value
        return Sparse(event[valued], self._converted(code[valued], lambda value: texts(str(value)), np.int64))

    def json_members(self) -> pa.ListArray:
        order, pieces = [np.zeros(0, np.int64)], [pa.array([], pa.string())]
        for number, named in members(self._name_of_code):
            key = _as_json(self._present.items[number]) + ":"
            for kind, positions in members(self._kind[named]):
                order.append(codes := named[positions])
                pieces.append(pc.binary_replace_slice(self._json_values(kind, codes), 0, 0, key))
        place = np.empty(len(self._kind), np.int32)
        place[np.concatenate(order)] = np.arange(len(place), dtype=np.int32)
        values = pa.DictionaryArray.from_arrays(place.take(self._code), pa.concat_arrays(pieces), safe=False)
        offsets = np.zeros(len(self) + 1, np.int32)
        np.cumsum(self._counts, out=offsets[1:])
        return pa.ListArray.from_arrays(offsets, values)

    def _find(self, name: str) -> tuple[Ints, Ints]:
        """The event and the code of each stat of this name."""
        stats = np.flatnonzero(self._name_of_stat == self._present(name) if name in self else ())
        return self._event[stats], self._code[stats].astype(np.int64)

    def _converted(self, codes: Ints, convert: Callable[[object], object], dtype: type[np.number]) -> Any:
        used = np.flatnonzero(np.bincount(codes))
        by_code = np.empty(len(self._kind), dtype)
        by_code[used] = np.array([convert(self._python(code)) for code in used.tolist()], dtype)
        return by_code[codes]

    def _json_values(self, kind: int, codes: Ints) -> pa.Array:
        if kind in (Kind.SIGNED, Kind.UNSIGNED):
            values = self._value[codes]
            return pa.array(values.view(np.uint64) if kind == Kind.UNSIGNED else values).cast(pa.string())
        if kind == Kind.REAL:
            reals = self._value[codes].view(np.float64)
            return pa.array(reals, mask=~np.isfinite(reals)).cast(pa.string()).fill_null("null")
        return pa.array([_as_json(self._python(code)) for code in codes.tolist()])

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


def _as_integer(value: object) -> int:
    number = as_number(value)
    return MISSING if number is None else signed(int(number))
