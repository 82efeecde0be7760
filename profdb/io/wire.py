"""The protocol buffer wire format, for looking into a message without parsing all of it."""

from collections.abc import Iterator
from typing import NamedTuple

from profdb.io.content import Content

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5


class WireError(ValueError):
    """The bytes are no message."""


class Field(NamedTuple):
    number: int
    wire_type: int
    # Where its tag starts, where its content starts, and where it ends.
    start: int
    content: int
    end: int


def varint(buffer: Content, at: int) -> tuple[int, int]:
    """The value, and the position after it."""
    value = 0
    for index, byte in enumerate(buffer[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value & (2**64 - 1), at + index + 1
    raise WireError("a number does not end")


def field_at(buffer: Content, start: int) -> Field:
    tag, at = varint(buffer, start)
    number, wire_type = tag >> 3, tag & 7
    if not 0 < number < 2**29:
        raise WireError(f"a field has the number {number}")
    if wire_type == DELIMITED:
        length, at = varint(buffer, at)
        return Field(number, wire_type, start, at, at + length)
    if wire_type == VARINT:
        return Field(number, wire_type, start, at, varint(buffer, at)[1])
    if wire_type in (FIXED64, FIXED32):
        return Field(number, wire_type, start, at, at + (8 if wire_type == FIXED64 else 4))
    raise WireError(f"a field has the wire type {wire_type}")


def fields(buffer: Content, start: int, end: int) -> Iterator[Field]:
    while start < end:
        field = field_at(buffer, start)
        if field.end > end:
            raise WireError("a field runs past the end of its message")
        yield field
        start = field.end


def first_content(head: bytes, *numbers: int) -> bytes:
    """Descend into the first field of each number, in the start of a file. Empty if there is none."""
    at, end = 0, len(head)
    try:
        for number in numbers:
            for _ in range(4):
                field = field_at(head[:end], at)
                if (field.number, field.wire_type) == (number, DELIMITED):
                    break
                at = field.end
            else:
                return b""
            at, end = field.content, min(field.end, end)
    except WireError:
        return b""
    return head[at:end]
