"""Steps are held against steps of their own sort, and waits count by what the step loses."""

import pytest

import profdb
from tests.builders import US
from tests.builders.gpu_model import GpuModel
from tests.builders.kineto import kernel, launch, step, trace
from tests.builders.server import decode, model_kernels, prefill, serve


def server(prompts, batches, attention_us=100, more=()):
    steps = [(prefill(tokens), model_kernels(tokens)) for tokens in prompts]
    return serve(steps + [(decode(size), [*model_kernels(size, attention_us), *more]) for size in batches])


def test_another_mix_of_requests_is_no_change(load, db):
    load(server([512], [4] * 6 + [8] * 3), run="base")
    load(server([512, 512, 2048], [8] * 5 + [4] * 2 + [64] * 4, attention_us=150), run="mixed")
    load(server([512, 2048], [4, 4, 8, 64], more=[("gather_kernel", 100)]), run="more")
    assert [db.check(*runs).verdict for runs in (("mixed", "base"), ("base", "mixed"))] == ["same", "same"]
    # Nine of the baseline's ten steps decode.
    assert db.check("more", "base").column("net_ps") == [pytest.approx(90 * US)]


def test_servers_without_like_steps_are_not_judged(load, db):
    load(server([], [4] * 3), run="base")
    load(server([], [8] * 3), run="new")
    with pytest.raises(profdb.ProfdbError, match="no steps of the same kind and size"):
        db.check("new", "base")


def test_a_capture_of_one_unmarked_pass_compares_with_marked_steps(load, db):
    load(GpuModel().trace(), run="marked")
    load(GpuModel(steps=1, extra_us=300).trace().replace("ProfilerStep#0", "main"), run="single")
    assert [(row["name"], row["net_ps"]) for row in db.check("single", "marked")] == [
        ("aten::sort", 300 * US)
    ]


def streams(*kernels):
    """Each kernel has its name, stream, start within the step, and duration."""
    events, length = [], max(start + duration for *_, start, duration in kernels) + 10
    for number in range(5):
        events.append(step(number, number * length, length))
        for name, stream, start, duration in kernels:
            events.append(launch(number * length + 1, len(events)))
            events.append(kernel(name, number * length + start + 5, duration, len(events) - 1, stream))
    return trace(events)


COMPUTE, REDUCE = ("gemm", 7, 0, 1000), "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [
        ([(REDUCE, 9, 1000, 100)], [(REDUCE, 9, 1000, 400)], "same"),
        ([(REDUCE, 9, 1000, 100)], [(REDUCE, 9, 1000 + at, 100) for at in (0, 100, 200)], "slower"),
        ([(REDUCE, 9, 700, 400)], [(REDUCE, 9, 1000, 400)], "slower"),
    ],
    ids=["a longer wait in the same collective", "more collectives", "lost overlap"],
)
def test_communication_fails_where_the_code_changed_it(load, db, base, new, verdict):
    load(streams(COMPUTE, *base), run="base")
    load(streams(COMPUTE, *new), run="new")
    check = db.check("new", "base")
    assert (check.verdict, check.causes.rows[0][:2]) == (verdict, ("communication", "all_reduce"))


def test_work_that_another_stream_hides_costs_nothing(load, db):
    load(streams(COMPUTE), run="base")
    load(streams(COMPUTE, ("prefetch", 9, 0, 400)), run="hidden")
    check = db.check("hidden", "base")
    assert (check.verdict, sorted(check.causes.column("name"))) == ("same", ["overlap", "prefetch"])


def test_streams_that_slow_each_other_by_chance_are_no_change(load, db):
    load(streams(COMPUTE, ("prefetch", 9, 0, 400)), run="base")
    load(streams(COMPUTE, ("prefetch", 9, 0, 415)), run="again")
    load(streams(COMPUTE, ("prefetch", 7, 1000, 400)), run="in-turn")
    assert [db.check(run, "again").verdict for run in ("base", "in-turn")] == ["same", "slower"]
