"""Captures that lack kernels, or hold those of an earlier step, and kernels that start early."""

import random

import pytest

from profdb.model.problems import HOLES
from tests.builders import US
from tests.builders.kineto import kernel, launch, launched, memory, span, step, trace

A100 = [{"id": 0, "name": "NVIDIA A100-SXM4-80GB"}]
PRODUCT = {"Input_Dims": [[1000, 1000], [1000, 7800]], "Input_type": ["c10::Half"] * 2}


def busy_gpu(is_lost=lambda step, at: False, call="cudaLaunchKernel", steps=8, kernels=10):
    """Each kernel takes 100 µs, at half of the peak, and the GPU never rests."""
    events = []
    for number in range(steps):
        events.append(step(number, start := 100 * kernels * (number + 1), 100 * kernels))
        for at in range(kernels):
            correlation = len(events)
            events += [
                span("aten::mm", start + 5 * at, 4, **PRODUCT),
                launch(start + 5 * at + 1, correlation, call),
            ]
            events += [] if is_lost(number, at) else [kernel("gemm", start + 10 + 100 * at, 100, correlation)]
    return events


def codes(rows):
    return [code for (code,) in rows("select code from problems where severity = 'warning'")]


@pytest.mark.parametrize(
    ("is_lost", "call"),
    [
        (lambda step, at: step in (2, 3, 5), "hipGraphLaunch"),
        (lambda step, at: at % 2, "cudaLaunchKernel"),
        (lambda step, at: 10 * step + at > 44, "cuLaunchKernelEx"),
    ],
    ids=["whole steps", "in every step", "from some point on"],
)
def test_lost_kernels_are_no_idle_time(load, rows, is_lost, call):
    load(trace(busy_gpu(is_lost, call), deviceProperties=A100))
    assert codes(rows) == ["lost_kernels"] and "lost_kernels" in HOLES
    assert rows("select step_time_ps, busy_fraction from run_summaries") == [(1000 * US, 1)]
    assert rows("select distinct cause from idle_gaps where cause <> 'unknown'") == []
    assert rows("select model_flops_utilization from throughput") == [(None,)]


def test_a_slight_loss_is_noted_and_hides_no_advice(load, rows):
    load(trace(busy_gpu(lambda step, at: (step, at) == (1, 5), steps=3, kernels=50)))
    assert rows("select severity, code from problems") == [("info", "few_lost_kernels")]


def test_kernels_that_were_still_queued_or_lack_only_their_link_are_not_lost(load, rows):
    load(trace(busy_gpu(lambda step, at: step == 7 and at > 0)), run="queued")
    unlinked = [
        each | {"args": {}} if each["cat"] == "kernel" and each["ts"] > 3000 else each for each in busy_gpu()
    ]
    load(trace(unlinked), run="unlinked")
    assert codes(rows) == []


@pytest.mark.parametrize(
    ("work", "code"),
    [
        ([span("aten::mm", 10, 9), launch(11, 1)], "no_kernels"),
        (
            [span("aten::mm", 10, 9), launch(11, 1), kernel("Memcpy HtoD", 20, 5) | {"cat": "gpu_memcpy"}],
            "no_kernels",
        ),
        ([span("aten::cudnn_convolution", 10, 9)], "no_kernels"),
        ([span("aten::_mps_convolution", 10, 9)], "mps"),
        ([span("aten::_scaled_dot_product_attention_math_for_mps", 10, 9)], "mps"),
    ],
)
def test_a_gpu_job_without_kernels_says_so(load, rows, work, code):
    load(trace([step(1, 0, 50_000), *work]))
    assert codes(rows) == [code] and code in HOLES


def test_kernels_from_before_the_capture_are_in_no_step_and_no_utilization(load, rows):
    older = [kernel("gemm", 10 + 100 * at, 100, 10**6 + at) for at in range(10)]
    older.append(kernel("ncclKernel_AllReduce", 500, 300, 10**7, stream=9))
    load(trace([*older, *busy_gpu()], deviceProperties=A100))
    figures = "select flops_utilization, flops_known_fraction from utilization"
    assert rows(figures) == [(pytest.approx(0.5), 1)]
    assert rows("select sum(self_time_ps) from op_steps where side = 'device'") == [(8000 * US,)]


@pytest.mark.parametrize("seed", range(2))
def test_a_kernel_that_starts_early_costs_only_what_follows_its_wait(load, rows, seed):
    chance, events, free = random.Random(seed), [step(1, 0, 10**4)], 1000
    for at in range(1, 41):
        name, own_us = ("gemm", 30) if at % 2 else ("norm", 4)
        early_us = chance.randrange(1, 34 - own_us) if at > 1 else 0
        events += [launch(at, at), kernel(name, free - early_us, own_us + early_us, at)]
        free += own_us
    load(trace(events))
    times = [("gemm", 600 * US), ("norm", 80 * US)]
    assert rows("select kernel, self_time_ps from op_metrics where side = 'device' order by 1") == times
    recorded = sum(event["dur"] for event in events if event["cat"] == "kernel") * US
    assert rows("select sum(duration_ps) from events where device = 'GPU:0'") == [(recorded,)]
    on_path = (
        "select op, sum(duration_ps) from critical_path where activity = 'compute' group by 1 order by 1"
    )
    assert rows(on_path) == times


def test_kernels_on_two_streams_and_a_graphs_branches_keep_their_time(load, rows):
    branches = [kernel("a", 100, 50, 1), kernel("b", 101, 10, 1), kernel("c", 120, 50, 1)]
    load(trace([launch(1, 1, "cudaGraphLaunch"), *branches, *launched("f", "d", 100, 80, 2, stream=8)]))
    assert rows("select sum(self_time_ps) from op_metrics where side = 'device'") == [(190 * US,)]


def test_no_advice_or_verdict_rests_on_a_hole(load, db, cli):
    peak = [memory(1500, 10**6, 1, 10**6)]
    for run in ("a", "c"):
        load(trace(busy_gpu() + peak), run=run)
    load(trace(busy_gpu(lambda step, at: at % 2) + peak), run="b")
    advice = db.advise("b")
    assert len(advice) == 0 and "lacks the kernels of" in advice.notes[0]
    for words in (["--baseline", "a"], ["--budget", "step_time=1s"]):
        refused = cli("check", "b", *words)
        assert refused.status == 2 and "lacks the kernels of" in refused.err
    assert cli("check", "b", "--budget", "peak_memory=1GB").status == 0
    passed = cli("check", "c", "--baseline", "[ab]")
    assert passed.status == 0 and "Left out of the baseline" in passed.out + passed.err
    assert "Run b cannot be judged" in " ".join(db.diff("a", "b").notes)
