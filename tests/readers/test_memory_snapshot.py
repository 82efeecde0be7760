import pickle

import pytest

import profdb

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
