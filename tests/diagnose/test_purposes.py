"""What memory is for."""

import pytest

from tests.builders import kineto
from tests.builders.snapshot import MIB, Allocator

WEIGHT, ACTIVATION, SCRATCH = 10**6, 5 * 10**6, 3 * 10**6


def trace(records_the_start):
    """Three steps of Adam on one weight. The peak comes at the end of a backward pass."""
    events, held, addresses = [], {}, iter(range(1, 100))

    def change(at, name, size=None):
        """Without a size, a free."""
        address, amount = held.setdefault(name, (next(addresses), size)) if size else held.pop(name)
        events.append(kineto.memory(at, size or -amount, address, sum(each for _, each in held.values())))

    change(1, "weight", WEIGHT)
    for number, at in enumerate((100, 200, 300)):
        events += [
            *(
                kineto.step(number, at, 100),
                kineto.span("aten::mm", at + 1, 9, Sequence_number=at, Fwd_thread_id=0),
            ),
            kineto.span("autograd::engine::evaluate_function: MmBackward0", at + 20, 20),
            kineto.annotation("Optimizer.step#Adam.step", at + 50, 20),
        ]
        change(at + 2, "activation", ACTIVATION)
        change(at + 21, "gradient", WEIGHT)
        change(at + 22, "scratch", SCRATCH)
        change(at + 23, "scratch")
        change(at + 24, "activation")
        if not number:
            change(at + 51, "state", 2 * WEIGHT)
        change(at + 52, "update", WEIGHT)
        change(at + 53, "update")
        change(at + 80, "gradient")
    return kineto.trace([event for event in events if records_the_start or event["ts"] >= 200])


@pytest.mark.parametrize("records_the_start", [True, False])
def test_a_traces_peak_is_split_by_purpose(load, rows, records_the_start):
    load(trace(records_the_start))
    assert rows("select purpose, held_bytes, is_estimate from peak_parts order by 1") == [
        ("activations", ACTIVATION, False),
        ("gradients", WEIGHT, False),
        ("optimizer state", 2 * WEIGHT, not records_the_start),
        ("temporaries", SCRATCH, False),
        ("weights", WEIGHT, not records_the_start),
    ]


def test_a_snapshots_stacks_say_what_each_block_is_for(load, rows):
    allocator = Allocator()

    def alloc(size, *stack):
        block = allocator.alloc(size * MIB)
        allocator.history[-1]["frames"] = [
            {"filename": file, "name": name, "line": 1} for file, name in stack
        ]
        return block

    alloc(12, ("torch/nn/modules/module.py", "_apply"), ("train.py", "main"))
    alloc(30, ("model.py", "forward"))
    alloc(14)
    alloc(24, ("C:\\torch\\optim\\adam.py", "step"))
    allocator.free(alloc(10, ("C:\\torch\\optim\\adam.py", "step")))
    alloc(2, ("C:\\torch\\optim\\adam.py", "step"))
    load(allocator.dump(), "snapshot.pickle")
    assert rows("select purpose, held_bytes >> 20 from peak_parts order by 2") == [
        *(
            ("temporaries", 10),
            ("weights", 12),
            ("gradients", 14),
            ("optimizer state", 24),
            ("activations", 30),
        )
    ]


def test_a_peak_on_the_cpu_says_that_it_leaves_out_older_tensors(load, db):
    made = kineto.memory(2, 10**6, 1, 10**6)
    made["args"]["Device Type"] = 0
    load(kineto.trace([kineto.span("aten::mm", 1, 9), made]))
    for report in ("memory-peak", "memory-parts"):
        assert "leaves out memory from before the capture" in db.report(report).column("note")[0]


def test_a_trace_says_what_held_the_memory_when_it_ran_out(load, db):
    failure = kineto.memory(25, 9 * 10**9, None, 7 * 10**9) | {"name": "[OutOfMemory]"}
    failure["args"]["Total Reserved"] = 8 * 10**9
    events = [
        kineto.annotation("decoder", 1, 30),
        kineto.span("aten::mm", 2, 5),
        kineto.span("aten::add", 20, 9),
    ]
    blocks = [kineto.memory(3, 4 * 10**9, 1, 7 * 10**9), kineto.memory(40, -4 * 10**9, 1, 3 * 10**9)]
    load(kineto.trace([*events, *blocks, failure]))
    report = db.report("oom")
    assert [(row["name"], row["size_bytes"] // 10**9) for row in report] == [
        *(
            ("asked for", 9),
            ("in use", 7),
            ("aten::mm in decoder", 4),
            ("(before the capture)", 3),
            ("cached", 1),
        )
    ]
    assert report.column("note")[0] == "In decoder > aten::add."
    assert "fragmentation is not to blame" in report.column("note")[-1]
