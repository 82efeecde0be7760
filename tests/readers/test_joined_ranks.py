import gzip
import json

import pytest

from profdb.io.source import Source
from tests.builders import US
from tests.builders.kineto import launched, named, span, step, trace

KERNELS = "select host, device, op, self_time_ps from op_metrics where side = 'device' order by all"


def events_of(rank, process=None, device=0, first_id=1):
    process = 100 + rank if process is None else process
    return [
        event
        for number in range(3)
        for event in (
            step(number, 1000 * number + 1, 1000) | {"pid": process},
            *launched(
                f"op{rank}", "gemm", 1000 * number + 9 + rank, 10 + rank, first_id + number, process, device
            ),
        )
    ]


def expected(hosts, devices=(0, 0)):
    return [
        (host, f"GPU:{devices[rank]}", f"op{rank}", 3 * (10 + rank) * US) for rank, host in enumerate(hosts)
    ]


@pytest.mark.parametrize("block_bytes", [300, 2**20])
@pytest.mark.parametrize(
    "join",
    [
        lambda texts: "".join(texts),
        lambda texts: "\r\n".join(texts) + "\r\n",
        lambda texts: "".join(f"\ufeff{text}" for text in texts),
        lambda texts: f"[{', '.join(texts)}]",
        lambda texts: b"".join(gzip.compress(text.encode()) for text in texts),
        lambda texts: "".join(f"[rank] saved {{it}}\n{text}\ndone\n" for text in texts),
    ],
    ids=["cat", "lines", "marks", "list", "gzip", "log"],
)
def test_each_of_the_traces_in_a_file_has_its_own_header(load, rows, monkeypatch, join, block_bytes):
    monkeypatch.setattr(Source.blocks, "__defaults__", (block_bytes,))
    first = trace(events_of(0), distributedInfo={"rank": 0}, deviceProperties=[{"id": 0, "name": "T4"}])
    last = {"distributedInfo": {"rank": 1}, "traceName": "a}{", "deviceProperties": [{"id": 0, "name": "L4"}]}
    load(join([first, json.dumps({"traceEvents": events_of(1)} | last, indent=1)]), "rank9.json")
    assert rows(KERNELS) == expected(["rank 0", "rank 1"])
    assert rows("select device_type from devices order by host") == [("T4",), ("L4",)]
    assert rows("from problems") == []


@pytest.mark.parametrize("text_of", [trace, json.dumps])
def test_joined_traces_without_ranks_are_told_apart_by_process(load, rows, text_of):
    load("\n".join(text_of(events) for events in (events_of(0), [], events_of(1))))
    assert rows(KERNELS) == expected(["process 100", "process 101"])
    assert rows("select code from problems") == [("empty",)]


def test_a_repeated_key_starts_no_new_trace(load, rows):
    events = events_of(0)
    load(f'{trace(events[:3])[:-1]}, "more": {{}}, "traceEvents": {json.dumps(events[3:])}}}')
    assert rows(KERNELS) == expected([None])


def by_time(events):
    return sorted(events, key=lambda event: event.get("ts", 0))


@pytest.mark.parametrize(
    ("events", "hosts", "devices"),
    [
        (events_of(0) + events_of(1), ["process 100", "process 101"], (0, 0)),
        (by_time(events_of(0) + events_of(1, device=1, first_id=2)), ["process 100", "process 101"], (0, 1)),
        (
            by_time(events_of(0, "[TP00] 9", "[TP00] 0") + events_of(1, "[TP01] 9", "[TP01] 0")),
            ["TP00", "TP01"],
            (0, 0),
        ),
        (
            by_time(events_of(0) + events_of(1, device=1))
            + [named("process", f"RANK {4 + pid % 2} - any", pid) for pid in (0, 1, 100, 101)],
            ["rank 4", "rank 5"],
            (0, 1),
        ),
    ],
    ids=["appended", "by launches", "tagged ids", "tagged names"],
)
def test_merged_ranks_become_hosts_with_their_own_launches(load, rows, events, hosts, devices):
    load(trace(events, distributedInfo={"rank": 0}))
    assert rows(KERNELS) == expected(hosts, devices)
    assert rows("select count(*), count(args ->> 'correlation'), (select steps from runs) from events") == [
        (24, 12, 3)
    ]
    assert rows("from problems") == []


@pytest.mark.parametrize(
    "events", [by_time(events_of(0) + events_of(1, device=1)), events_of(0) + events_of(1, 100, 1)]
)
def test_merged_ranks_that_cannot_be_told_apart_are_reported(load, rows, events):
    load(trace(events))
    assert rows("select severity, code from problems") == [("warning", "merged_ranks")]


def test_a_helper_process_is_no_rank(load, rows):
    load(trace([*events_of(0), span("aten::stack", 5, 5, process=200)]))
    assert rows(KERNELS) == expected([None])


@pytest.mark.parametrize("left_over", [1, 20, 150, 1500])
def test_the_end_of_an_overwritten_trace_is_reported_and_left_out(load, rows, left_over):
    longer = trace(events_of(1) * 3)[:-1] + ', "traceName": "trace.json"}'
    load(trace(events_of(0)) + longer[-left_over:])
    assert rows(KERNELS) == expected([None])
    assert rows("select severity, code from problems") == [("warning", "overwritten")]


def test_a_folder_can_name_the_rank(load, rows):
    load({f"job/rank_{rank}/trace.json": trace(events_of(rank)) for rank in (0, 1)})
    assert rows(KERNELS) == expected(["rank 0", "rank 1"])
