import gzip
import json
import random

import pytest

import profdb
from profdb.io.source import Source
from tests.builders import US
from tests.builders.kineto import span, trace

THREE_OPS = [span("first", 10, 1), span("NAME", 20, 2, note="NOTE"), span("last", 30, 4)]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(Source.blocks, "__defaults__", (700,))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("written", "name"),
    [
        (b'say "hi"', 'say "hi"'),
        (rb"C:\Users\me\x.py", r"C:\Users\me\x.py"),
        (b"two\nlines\x01", "two\nlines\x01"),
        (b"caf\xe9", "caf\ufffd"),
    ],
)
def test_names_that_pytorch_does_not_escape_are_repaired(load, rows, written, name, indent):
    load(trace(THREE_OPS, indent).encode().replace(b"NAME", written))
    assert rows("select name from events order by start_ps") == [("first",), (name,), ("last",)]
    assert rows("select severity, code from problems") == [("warning", "repaired")]


@pytest.mark.parametrize(
    ("written", "note"), [("N/A", "N/A"), ("", None), ("-inf", "-inf"), ('["a"b"]', None)]
)
def test_bad_arguments_do_not_lose_the_event(load, rows, written, note):
    load(trace(THREE_OPS[:2]).replace('"NOTE"', written))
    assert rows("select duration_ps, args ->> 'note' from events where name = 'NAME'") == [(2 * US, note)]


def test_an_event_beyond_repair_is_an_error_with_its_line(load, rows):
    with pytest.raises(profdb.IngestError, match="1 damaged event"):
        load(trace(THREE_OPS).replace("}, {", "},\n{").replace('"ts": 20', '"ts": 2#0'))
    assert rows("select sum(self_time_ps), (select line from problems) from op_metrics") == [(5 * US, 2)]


def test_every_cut_keeps_exactly_the_whole_events(load, db, small_blocks):
    events = [
        span(f"op{number}", 10 * number + 1, 5, shapes=[{"name": 1}, {"name": "]}"}]) for number in range(20)
    ]
    text = trace(events)
    ends = [text.index(json.dumps(event)) + len(json.dumps(event)) for event in events]
    for length in random.Random(1).sample(range(ends[0], ends[-1]), 12):
        outcome = load(text[:length], run=str(length))
        kept = db.query("select count(*) from events", runs=str(length)).rows[0][0]
        assert (kept, [each.code for each in outcome.problems]) == (
            sum(end <= length for end in ends),
            ["cut"],
        )


def test_cut_gzip_keeps_its_start(load, rows):
    packed = gzip.compress(trace([span(f"op{number}", number + 1, 1) for number in range(5000)]).encode())
    load(packed[: len(packed) // 2], "w.json.gz")
    assert rows("select count(*) between 2000 and 3000, min(name) from events") == [(True, "op0")]
    assert rows("select distinct code from problems") == [("cut",)]


@pytest.mark.parametrize("seed", range(6))
def test_blocks_give_what_one_parse_gives(load, rows, small_blocks, seed):
    chance = random.Random(seed)
    awkward = [
        '},{"name":',
        "\\",
        '"',
        "]",
        "é😀",
        '"traceEvents": [',
        {"ph": "X"},
        [{"ts": 1}, {"name": 2}],
        10**30,
    ]
    events = [
        span(f"op{n}", n + 1, 0.5, a=chance.choice(awkward), b=chance.choice(awkward)) for n in range(150)
    ]
    document = {"traceEvents": events, "later": [{"name": "x"}, {"name": "y"}]}
    load(json.dumps(document, indent=chance.choice([None, 1]), ensure_ascii=chance.random() < 0.5))
    found = rows("select name, args from events order by start_ps")
    assert [(name, json.loads(args)) for name, args in found] == [(e["name"], e["args"]) for e in events]
    assert rows("from problems") == []


def test_any_chrome_trace_gives_events_and_op_times(load, rows):
    halves = [("B", "outer", 1), ("B", "inner", 2), ("E", None, 5), ("i", "mark", 6), ("E", None, 11)]
    events = [{"ph": ph, "name": name, "ts": time, "pid": "p", "args": None} for ph, name, time in halves]
    load(json.dumps([*events, {}]).removesuffix("]"), "trace.json")
    assert rows("select op, self_time_ps from op_metrics order by 1") == [
        ("inner", 3 * US),
        ("outer", 7 * US),
    ]
    assert rows("select count(*), (select count(*) from problems) from events") == [(3, 0)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"schema": "1.0.1", "pid": 1, "nodes": []}', "execution trace"), ('{"loss": [1, 2]}', "no format")],
)
def test_other_json_is_refused_by_name(load, db, content, cause):
    with pytest.raises(profdb.IngestError, match=f"other.json.*{cause}"):
        load(content, "other.json")
    assert len(db.runs()) == 0
