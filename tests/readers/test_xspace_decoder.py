"""The columnar decoder against the protobuf library, on random lines."""

import random
import struct

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from profdb.io.wire import WireError
from profdb.readers.shared.proto import message_class
from profdb.readers.xspace import columns, lines
from profdb.readers.xspace.columns import Kind, decode_events

KINDS = dict(zip(["double", "uint64", "int64", "str", "bytes", "ref"], list(Kind)[1:], strict=True))


def varint(value, length=1):
    value, encoded = value % 2**64, b""
    while value > 127 or len(encoded) < length - 1:
        encoded, value = encoded + bytes([value & 127 | 128]), value >> 7
    return encoded + bytes([value])


def number(chance, field):
    value = chance.getrandbits(chance.choice([3, 7, 14, 30, 56, 63, 64])) * chance.choice([1, 1, -1])
    return varint(field << 3) + varint(value, chance.choice([1, 1, 1, 10]))


def delimited(field, content):
    return varint(field << 3 | 2) + varint(len(content)) + content


def message(chance, fields):
    unknown = [number(chance, 99), delimited(2000, b"\x22\x04\x08\x01\x10\x01"), b"\x7d1234", b"\x7912345678"]
    fields = [each for each in fields if chance.random() < 0.9] + chance.sample(
        unknown, chance.choice([0, 0, 2])
    )
    return b"".join(chance.sample(fields, len(fields)) if chance.random() < 0.3 else fields)


def stat(chance):
    # Text can look like the start of an event.
    text = chance.choice(
        [b"", b"same", b"\x22\x04\x08\x01\x10\x01" * 3, chance.randbytes(chance.randrange(200))]
    )
    values = [b"\x11" + struct.pack("<d", chance.random()), *(number(chance, field) for field in (3, 4, 7))]
    values += [delimited(5, text), delimited(6, text)]
    return message(
        chance, [b"\x08" + varint(chance.randrange(5)), *chance.sample(values, chance.choice([1, 1, 2]))]
    )


def odd_line(chance):
    def event():
        head = [
            b"\x08" + varint(chance.choice([1, 16, 300, 70000])),
            *(number(chance, field) for field in (2, 3)),
        ]
        stats = [delimited(4, stat(chance)) for _ in range(chance.randrange(4))]
        return delimited(4, message(chance, head + stats + [number(chance, 5)] * (chance.random() < 0.1)))

    return message(
        chance, [number(chance, 1), delimited(2, b"name"), *(event() for _ in range(chance.randrange(25)))]
    )


def usual_line(chance):
    """As libraries write it. Values of every length repeat, and some differ only in their last byte."""
    numbers = [sign * 2**bits + low for bits in range(0, 63, 7) for sign in (1, -1) for low in (0, 1)]
    texts = [b"\x08" * length + last for length in (0, 2, 3, 4, 5, 6, 130) for last in (b"", b"\0", b"\x08")]
    values = {"double": [0.0, 0.5], "int64": numbers, "str": texts, "bytes": texts}
    values |= dict.fromkeys(("uint64", "ref"), tuple(map(abs, numbers)))
    line = message_class("xspace.XLine")(id=3, name=b"name")
    for _ in range(chance.randrange(25)):
        when = chance.choice(["offset_ps"] * 8 + ["num_occurrences"])
        fields = [name for name in ("metadata_id", "duration_ps", when) if chance.random() < 0.9]
        event = line.events.add(**{name: chance.choice(numbers) for name in fields})
        for kind in chance.choices([*values, None], k=chance.randrange(6)):
            value = {f"{kind}_value": chance.choice(values[kind])} if kind else {}
            event.stats.add(metadata_id=chance.choice([0, 1, 8, 300]), **value)
    return line.SerializeToString()


def by_library(content):
    def value(each):
        if not (field := each.WhichOneof("value")):
            return each.metadata_id, Kind.NONE, 0
        plain = getattr(each, field)
        if isinstance(plain, float):
            plain = struct.unpack("<Q", struct.pack("<d", plain))[0]
        return (
            each.metadata_id,
            KINDS[field.removesuffix("_value")],
            plain % 2**64 if isinstance(plain, int) else plain,
        )

    line = message_class("xspace.XLine").FromString(content)
    events = [
        (e.metadata_id, e.offset_ps, e.duration_ps, e.num_occurrences, list(map(value, e.stats)))
        for e in line.events
    ]
    return line.id, line.name, events


def by_columns(content):
    header, spans = lines.read_line(content, 0, len(content))
    starts, ends = np.concatenate([np.zeros((2, 0), np.int64), *spans], axis=1)
    if not len(starts):
        return header.id, header.name, []
    *numbers, stats = decode_events(content, starts, ends)
    values = iter(
        (
            stats.metadata_id[code],
            kind,
            stats.strings[value] if kind in (Kind.TEXT, Kind.BYTES) else value % 2**64,
        )
        for code in stats.code
        for kind, value in [(int(stats.kind[code]), int(stats.value[code]))]
    )
    own_stats = [[next(values) for _ in range(count)] for count in stats.counts]
    return header.id, header.name, list(zip(*(column.tolist() for column in numbers), own_stats, strict=True))


@pytest.fixture(params=[64, 2**18])
def window(request, monkeypatch):
    monkeypatch.setattr(lines, "_WINDOW_BYTES", request.param)


def test_odd_lines_decode_alike(window):
    for seed in range(100):
        content = odd_line(random.Random(seed))
        assert by_columns(content) == by_library(content), seed


def test_usual_lines_decode_alike_without_the_library(window, monkeypatch):
    monkeypatch.delattr(columns, "_rewritten")
    for seed in range(100):
        content = usual_line(random.Random(seed))
        assert by_columns(content) == by_library(content), seed


@pytest.mark.parametrize("random_line", [odd_line, usual_line])
def test_damaged_lines_decode_alike_or_are_refused_alike(window, random_line):
    def outcome(decode, content):
        try:
            return decode(content)
        except (DecodeError, WireError):
            return "refused"

    refusals = 0
    for seed in range(300):
        chance = random.Random(seed)
        content = bytearray(random_line(chance) + b"\x08\x01")
        content[chance.randrange(len(content))] = chance.getrandbits(8)
        content = bytes(content[: chance.choice([None, None, chance.randrange(len(content))])])
        expected = outcome(by_library, content)
        assert outcome(by_columns, content) == expected, seed
        refusals += expected == "refused"
    assert 50 < refusals < 250
