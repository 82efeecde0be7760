import pickle
import random

import pytest

import profdb
from tests.builders import kineto
from tests.builders.snapshot import MIB, Allocator, frames

FRAMES = [
    {"filename": "??", "line": 0, "name": "malloc"},
    {"filename": "/venv/site-packages/torch/nn/linear.py", "line": 9, "name": "forward"},
    {"filename": "model.py", "line": 31, "name": "forward"},
]


def snapshot():
    weights = {"address": 0, "size": 4096, "requested_size": 4096, "state": "active_allocated", "frames": []}
    history = [
        ("alloc", 8192, 2048),
        ("free_requested", 9, 512),
        ("free_completed", 9, 512),
        ("free_completed", 8192, 2048),
    ]
    entries = [
        {
            "action": action,
            "addr": address,
            "size": size,
            "frames": FRAMES,
            "time_us": 1_700_000_000_000_000 + at,
        }
        for at, (action, address, size) in enumerate(history)
    ]
    segment = {"device": 0, "address": 0, "total_size": 2**20, "blocks": [weights]}
    return pickle.dumps({"segments": [segment], "device_traces": [entries]})


def test_the_peak_includes_what_is_older_than_the_history(load, db):
    load(snapshot(), "anything.bin")
    assert [(row["holder"], row["held_bytes"], row["peak_bytes"]) for row in db.report("memory-peak")] == [
        ("(before the capture)", 4608, 6656),
        ("model.py:31", 2048, 6656),
    ]


def test_a_pickle_that_would_run_code_is_refused(load, tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with pytest.raises(profdb.IngestError, match="would run code"):
        load(pickle.dumps({"segments": [Touches()]}), "snapshot.pickle")
    assert not (tmp_path / "touched").exists()


def worked(seed):
    chance, allocator, live = random.Random(seed), Allocator(), []
    for _ in range(300):
        if chance.random() < 0.02:
            allocator.empty_cache()
        elif live and chance.random() < 0.45:
            allocator.free(live.pop(chance.randrange(len(live))))
        else:
            live.append(allocator.alloc(chance.randint(1, chance.choice([2000, MIB, 4 * MIB, 30 * MIB]))))
    return allocator


@pytest.mark.parametrize("skip", [(), ("free_requested",), ("free_completed",)])
@pytest.mark.parametrize("seed", range(3))
def test_every_total_is_the_allocators_own(load, rows, seed, skip):
    allocator = worked(seed)
    load(allocator.dump(skip), "snapshot.pickle")
    assert rows("select list(in_use_bytes order by time_ps) from memory_usage") == [(allocator.totals,)]
    assert rows("select peak_bytes from memory_peaks") == [(max(allocator.totals),)]
    assert rows("from problems") == []


def test_blocks_that_are_older_than_the_history_have_their_whole_size(load, rows):
    allocator = Allocator()
    kept, freed = allocator.alloc(11 * MIB + 1), allocator.alloc(13 * MIB + 1)
    allocator.history.clear()
    allocator.alloc(1)
    allocator.free(freed)
    load(allocator.dump(), "snapshot.pickle")
    assert kept["size"] == 12 * MIB
    assert rows("select peak_bytes from memory_peaks") == [(26 * MIB + 512,)]


@pytest.mark.parametrize(
    ("settings", "requested", "allocated"),
    [
        ({}, 11 * MIB, 12 * MIB),
        ({}, 11 * MIB - 512, 11 * MIB - 512),
        ({"expandable_segments": True}, 11 * MIB + 1, 11 * MIB + 512),
        ({"max_split_size": 10 * MIB}, 10 * MIB, 12 * MIB),
        ({"roundup_power2_divisions": {"1": 0, "2": 0, "4": 4, "8": 0}}, 4 * MIB + 1, 5 * MIB),
        ({"roundup_power2_divisions": {"1": 2, "2": 0}}, 1200, 1536),
        ({"roundup_power2_divisions": {"1": 2, "2": 0}}, 2 * MIB + 1, 2 * MIB + 512),
    ],
)
def test_a_freed_blocks_size_follows_the_allocators_settings(load, rows, settings, requested, allocated):
    history = [{"action": action, "addr": 0, "size": requested} for action in ("alloc", "free_completed")]
    segments = [{"address": 0, "total_size": 12 * MIB, "blocks": []}]
    content = {"segments": segments, "device_traces": [history], "allocator_settings": settings}
    load(pickle.dumps(content), "snapshot.pickle")
    assert rows("select requested_bytes, allocated_bytes from allocations") == [(requested, allocated)]


def test_without_frees_the_peak_stays_within_what_was_reserved_and_is_marked(load, rows):
    allocator = worked(7)
    load(allocator.dump(skip=("free_requested", "free_completed")), "snapshot.pickle")
    [(peak, fits)] = rows("select max(in_use_bytes), count(reserved_bytes) = count(*) from memory_usage")
    assert peak >= 0.99 * max(allocator.totals) and fits
    frees = sum(entry["action"] == "free_completed" for entry in allocator.history)
    [(code, message)] = rows("select code, message from problems")
    assert code == "incomplete_history" and f"lacks {frees} frees" in message


def test_a_gap_in_the_history_is_reported(load, rows):
    allocator = Allocator()
    allocator.free(allocator.alloc(512))
    allocator.alloc(1024)
    allocator.history.pop()
    load(allocator.dump(), "snapshot.pickle")
    assert rows("select peak_bytes from memory_peaks") == [(1024,)]
    assert rows("select message like '%lacks 1 allocation on GPU:0%' from problems") == [(True,)]


@pytest.mark.parametrize("skip", [("alloc",), ("alloc", "free_requested", "free_completed")])
def test_without_a_history_the_state_is_kept_and_is_no_peak(load, rows, skip):
    allocator = worked(1)
    load(allocator.dump(skip), "snapshot.pickle")
    assert rows("select peak_bytes from run_summaries") == [(None,)]
    assert rows("select sum(allocated_bytes) from allocations") == [(allocator.in_use(),)]
    assert rows("select severity, code from problems") == [("warning", "no_history")]


def test_a_state_without_history_leaves_a_traces_peak_alone(load, rows):
    trace = kineto.trace([kineto.span("aten::mm", 1, 9), kineto.memory(2, MIB, 1, MIB)])
    load({"w.pt.trace.json": trace, "snapshot.pickle": pickle.dumps(worked(1).segments)})
    assert rows("select op, held_bytes from peak_holders") == [("aten::mm", MIB)]


@pytest.mark.parametrize(
    ("asked", "advice"),
    [(25 * MIB, "expandable_segments"), (40 * MIB, "report oom"), (MIB * 9, "another stream")],
)
def test_running_out_of_memory_is_told_as_things_stood_then(load, rows, asked, advice):
    allocator = Allocator()
    allocator.record("oom", size=1, device_free=0)
    blocks = [allocator.alloc(5 * MIB) for _ in range(8)]
    # The two segments are neighbours, but their free blocks cannot join.
    for at in (0, 1, 3, 5, 6, 7):
        allocator.free(blocks[at])
    allocator.record("oom", size=asked, device_free=10**6, frames=frames(99))
    for at in (2, 4):
        allocator.free(blocks[at])
    allocator.empty_cache()
    load(allocator.dump(), "snapshot.pickle")
    [(code, message)] = rows("select code, message from problems")
    assert code == "out_of_memory" and advice in message
    assert f"on GPU:0 2 times, last in model.py:99 when it asked for {asked / 1e6:.2f} MB" in message
    assert (
        "10.49 MB in use, 1.00 MB free on the device and 31.46 MB cached in 3 free blocks of at most 15.73 MB"
        in message
    )


def test_a_first_request_that_fails_is_told_too(load, rows):
    allocator = Allocator()
    allocator.record("oom", size=10**12, device_free=10**9)
    load(allocator.dump(), "snapshot.pickle")
    assert rows("select code, message like '%asked for 1.00 TB%' from problems") == [("out_of_memory", True)]
