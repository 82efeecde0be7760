"""A trace's events as its JSON states them."""

import re
from typing import NamedTuple

import msgspec

# Arguments can hold this too. Only a parse shows that it lies between two events.
BETWEEN = re.compile(r'\}(?=\s*+,\s*+\{\s*+"(?:ph|name|cat|pid|tid|ts|dur|args|id)")')
_SEPARATORS = re.compile(r"[\s,]*+")

Name = int | float | str | None


class Event(msgspec.Struct, gc=False):
    ph: str | None = None
    cat: str | None = None
    name: Name = None
    pid: Name = None
    tid: Name = None
    id: Name = None
    ts: float | None = None
    dur: float | None = None
    args: msgspec.Raw = msgspec.Raw(b"{}")


class Decoded(NamedTuple):
    events: list[Event]
    # The events as a JSON array.
    text: str


_DECODER = msgspec.json.Decoder(list[Event], strict=False)


def decoded(events: str) -> Decoded | None:
    """None unless the text is whole events, with commas between them."""
    text = f"[{events}]"
    try:
        return Decoded(_DECODER.decode(text), text)
    except (msgspec.MsgspecError, RecursionError):
        return None


def joined(pieces: list[Decoded]) -> Decoded:
    events = [event for piece in pieces for event in piece.events]
    return Decoded(events, f"[{','.join(piece.text[1:-1] for piece in pieces)}]")


def next_event(text: str, at: int) -> int:
    return _SEPARATORS.match(text, at).end()  # type: ignore[union-attr]
