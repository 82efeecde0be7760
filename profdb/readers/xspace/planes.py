"""An XSpace's planes and lines. Metadata is parsed by the protobuf library; events stay as bytes."""

import re
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import cached_property
from typing import Any, NamedTuple

from profdb.io import wire
from profdb.io.content import Content
from profdb.readers.shared.proto import message_class
from profdb.readers.xspace.lines import RawLine, read_line

Value = int | float | str | bytes
_PLANES, _LINES = 1, 3


def text(content: bytes) -> str:
    return content.decode(errors="replace")


class EventMetadata(NamedTuple):
    name: str
    display_name: str
    stats: dict[str, Value]


class Plane:
    def __init__(self, content: Content, field: wire.Field) -> None:
        self.content = content
        self._message, self._lines = _parse_without(content, field.content, field.end, "XPlane", _LINES)
        self.name = text(self._message.name)
        self.stat_names = {key: text(each.name) for key, each in self._message.stat_metadata.items()}

    @cached_property
    def device(self) -> str | None:
        """`GPU:0`, or `TPU:0 SparseCore 1`; None for a plane of the host."""
        found = re.fullmatch(r"/device:(?!CPU)(.+)", self.name, re.DOTALL)
        return found[1] if found else None

    @cached_property
    def stats(self) -> dict[str, Value]:
        return self._values(self._message.stats)

    @cached_property
    def event_names(self) -> dict[int, str]:
        return {key: text(each.name) for key, each in self._message.event_metadata.items()}

    @cached_property
    def end_marks(self) -> list[int]:
        """The metadata ids of the events that XLA's CPU runtime writes when an op is done."""
        return [key for key, name in self.event_names.items() if name.startswith("end: ")]

    def event_metadata(self, key: int) -> EventMetadata:
        if key not in self.event_names:
            return EventMetadata(f"(event {key})", "", {})
        message = self._message.event_metadata[key]
        return EventMetadata(text(message.name), text(message.display_name), self._values(message.stats))

    def lines(self, threads: Executor) -> Iterator[RawLine]:
        return threads.map(lambda field: read_line(self.content, field.content, field.end), self._lines)

    def _values(self, stats: Any) -> dict[str, Value]:
        values = {}
        for stat in stats:
            if kind := stat.WhichOneof("value"):
                value = getattr(stat, kind)
                if kind == "ref_value":
                    value = self.stat_names.get(signed(value), "")
                values[self.stat_names.get(stat.metadata_id, "")] = (
                    text(value) if kind == "str_value" else value
                )
        return values


class Space:
    def __init__(self, content: Content) -> None:
        message, planes = _parse_without(content, 0, len(content), "XSpace", _PLANES)
        self.planes = [Plane(content, field) for field in planes]
        self.errors, self.warnings, self.hostnames = (
            [text(each) for each in texts] for texts in (message.errors, message.warnings, message.hostnames)
        )

    def plane(self, name: str) -> Plane | None:
        return next((plane for plane in self.planes if plane.name == name), None)


def signed(number: int) -> int:
    """Profilers write one id as signed or unsigned, as they please."""
    return (number + 2**63) % 2**64 - 2**63


def as_number(value: object) -> float | None:
    """A stat's type varies, even within a file."""
    if isinstance(value, str):
        if re.fullmatch(r"-?\d{1,20}", value):
            return int(value)
        return float(value) if re.fullmatch(r"-?\d{1,20}\.\d*(e[-+]?\d\d?)?", value) else None
    return value if isinstance(value, int | float) and abs(value) < 1e30 else None


def _parse_without(
    content: Content, start: int, end: int, name: str, bulk: int
) -> tuple[Any, list[wire.Field]]:
    """A message without its bulky repeated field, and where that field's items lie."""
    items, rest = [], []
    for field in wire.fields(content, start, end):
        if (field.number, field.wire_type) == (bulk, wire.DELIMITED):
            items.append(field)
        else:
            rest.append(content[field.start : field.end])
    return message_class(f"xspace.{name}").FromString(b"".join(rest)), items
