"""The samples of a step are never overcounted."""

import pytest

from tests.builders.gpu_program import Program
from tests.builders.kineto import step, trace
from tests.builders.pipeline import pipeline

SAMPLES = "select samples_per_step, tokens_per_step, note from throughput"


def job(forward=lambda gpu: None, updates=range(8), ranks=1, steps=8):
    gpu = Program()
    for number in range(steps):
        start = gpu.now
        gpu.run("aten::mm", 50)
        forward(gpu)
        gpu.run("aten::mm", 50)
        gpu.run("MmBackward0", 50)
        if ranks > 1:
            reduce(gpu, 2**20, ranks)
        if number in updates:
            gpu.annotated("Optimizer.step#AdamW.step", 5)
        gpu.annotated("Optimizer.zero_grad#AdamW.zero_grad", 5)
        gpu.events.append(step(number, start, gpu.now - start))
    return {
        f"{rank}.json": trace(gpu.events, distributedInfo={"rank": rank, "world_size": ranks})
        for rank in range(ranks)
    }


def reduce(gpu, floats, ranks, kind="allreduce"):
    stated = {"Collective_name": kind, "In_msg_nelems": floats, "dtype": "Float", "Group_size": ranks}
    with gpu.inside(f"c10d::{kind}_", "cpu_op", **stated):
        gpu.python(1)
        gpu.call("cudaLaunchKernel", 5, correlation=(correlation := len(gpu.events) + 1))
        start = gpu.gpu_free = max(gpu.now, gpu.gpu_free) + 20
        gpu.events.append(
            {
                "ph": "X",
                "cat": "kernel",
                "name": "ncclKernel",
                "pid": 0,
                "tid": 7,
                "ts": start - 20,
                "dur": 20,
            }
            | {"args": {"correlation": correlation}}
        )
        gpu.python(1)


def look_up(gpu, rows=1000):
    with gpu.inside(
        "aten::embedding", "cpu_op", Input_Dims=[[1000, 8], [4, 64]], Input_type=["float", "long int"]
    ):
        gpu.python(1)
        if rows < 1000:
            with gpu.inside(
                "aten::embedding", "cpu_op", Input_Dims=[[rows, 8], [4, 64]], Input_type=["float", "long int"]
            ):
                gpu.python(1)
        gpu.python(1)


ACCUMULATING = {"batch_size": 8, "gradient_accumulation_steps": 4}


# The steps that update, the tags, and the samples of a step.
UPDATES = [
    (range(8), ACCUMULATING, 32),
    ((0, 1, 3, 4), ACCUMULATING, 32),
    ((3, 7), ACCUMULATING, 8),
    ((1, 3, 5, 7), ACCUMULATING, 16),
    ((5,), ACCUMULATING, 8),
    ((3, 7), {"global_batch_size": 32}, 8),
    ((3, 7), {"batch_size": 8}, 8),
    ((5,), {"global_batch_size": 32}, None),
    ((), ACCUMULATING, None),
    ((), ACCUMULATING | {"samples_per_step": 8}, 8),
]


def assert_samples(rows, expected, tag):
    found = rows(f"{SAMPLES} order by run")
    assert [samples for samples, _, _ in found] == expected
    assert all(f"Set the tag {tag}" in note for samples, _, note in found if samples is None)


def test_a_step_can_be_one_micro_batch(load, rows):
    for number, (updates, tags, _) in enumerate(UPDATES):
        load(job(updates=updates), run=f"r{number:02}", tags=tags, events=False)
    assert_samples(rows, [samples for _, _, samples in UPDATES], "samples_per_step")


def test_shapes_show_that_the_only_step_is_a_micro_batch(load, rows):
    load(job(look_up, steps=1), tags=ACCUMULATING | {"batch_size": 4})
    assert rows(SAMPLES) == [(4, 256, None)]


def test_an_op_that_calls_itself_takes_its_input_once(load, rows):
    load(job(lambda gpu: look_up(gpu, 500)))
    assert rows(SAMPLES) == [(4, 256, None)]


# What four ranks do in the forward pass, the tags, and the samples of a step.
EXCHANGES = [
    (lambda gpu: None, {}, 16),
    (lambda gpu: reduce(gpu, 1, 4), {}, 16),
    (lambda gpu: reduce(gpu, 2**20, 4, "allgather"), {}, 16),
    (lambda gpu: reduce(gpu, 2**20, 2), {}, 8),
    (lambda gpu: reduce(gpu, 2**20, 4), {"micro_batch_size": 5}, 5),
    (lambda gpu: None, {"tensor_model_parallel_size": 2}, 8),
    (lambda gpu: reduce(gpu, 2**20, 2, "reduce_scatter"), {}, None),
    (lambda gpu: reduce(gpu, 2**20, 2, "reduce_scatter"), {"tp_size": 2}, 8),
    (lambda gpu: look_up(gpu, 500), {"batch_size": 4}, None),
    (lambda gpu: look_up(gpu, 500), {"global_batch_size": 4}, 4),
]


def test_ranks_can_share_their_samples(load, rows):
    for number, (exchange, tags, _) in enumerate(EXCHANGES):
        files = job(lambda gpu, exchange=exchange: (look_up(gpu), exchange(gpu)), ranks=4, steps=1)
        # A run that lacks ranks still knows how many its job has.
        load(files if number == 0 else files["0.json"], run=f"r{number:02}", tags=tags, events=False)
    assert_samples(rows, [samples for _, _, samples in EXCHANGES], "global_batch_size")


@pytest.mark.parametrize(("tags", "samples"), [({}, None), ({"pipeline_parallel_size": 2}, 8)])
def test_the_stages_of_a_pipeline_share_their_samples(load, rows, tags, samples):
    load(pipeline([100, 100]), tags={"batch_size": 8} | tags)
    assert rows("select samples_per_step from throughput") == [(samples,)]


def test_a_table_of_relative_positions_takes_no_samples(load, rows):
    def forward(gpu):
        look_up(gpu)
        with gpu.inside(
            "aten::embedding", "cpu_op", Input_Dims=[[32, 8], [64, 64]], Input_type=["float", "long int"]
        ):
            gpu.python(1)

    load(job(forward, steps=2))
    assert rows(SAMPLES) == [(4, 256, None)]
