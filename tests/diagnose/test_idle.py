"""Idle time and the critical path of random programs, against plain sums."""

import json
import random
from itertools import pairwise

import pytest

import profdb
from tests.builders import US, save
from tests.builders.gpu_program import DELAY_US, training

SEEDS = range(12)


def random_trace(seed):
    chance = random.Random(seed)

    def body(gpu):
        gpu.run("aten::relu", 5)
        for _ in range(chance.randrange(30)):
            length = chance.choice((1, 7, 90, 2500))
            chance.choice(
                (
                    lambda length: gpu.run("aten::mm", length),
                    lambda length: gpu.run("aten::copy_", length, "Memcpy DtoD", category="gpu_memcpy"),
                    lambda length: gpu.run("nccl:all_reduce", length, "ncclKernel_AllReduce"),
                    lambda length: gpu.annotated("load_batch", length),
                    lambda length: gpu.call("cudaMalloc", length),
                    lambda length: gpu.item(),
                    gpu.python,
                )
            )(length)

    return training(body, steps=4)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for seed in SEEDS:
        save(folder / "runs" / f"{seed:02}" / "w.pt.trace.json", random_trace(seed))
    db = profdb.open(folder / "store")
    db.ingest(folder / "runs" / "*", jobs=1)
    return db


def test_gaps_are_the_holes_between_kernels(programs):
    def holes_ps(seed):
        work = [each for each in json.loads(random_trace(seed))["traceEvents"] if each["pid"] == 0]
        return sum(later["ts"] - one["ts"] - one["dur"] for one, later in pairwise(work)) * US

    totals = programs.query("select sum(duration_ps) from idle_gaps group by run order by run")
    assert totals.rows == [(holes_ps(seed),) for seed in SEEDS]


def test_the_parts_the_causes_and_the_path_each_add_up_to_the_step(programs):
    sums = """
        select distinct
            compute_ps + exposed_communication_ps + copy_ps + idle_ps = duration_ps,
            coalesce(blamed_ps, 0) = idle_ps,
            path_ps = duration_ps
        from step_breakdown
        left join (select run, step, sum(idle_ps) as blamed_ps from idle_steps group by all) using (run, step)
        left join (select run, step, sum(duration_ps) as path_ps from critical_path group by all) using (run, step)"""
    assert programs.query(sums).rows == [(True, True, True)]


def test_the_paths_spans_follow_each_other_and_fill_the_steps(programs):
    overlaps = """
        select count(*) from (
            from path_spans qualify start_ps <> lag(start_ps + duration_ps) over (partition by run order by start_ps)
        )"""
    assert programs.query(overlaps).rows == [(0,)]
    spans, steps = (
        programs.query(f"select sum(duration_ps) from {view} group by run order by run").rows
        for view in ("path_spans", "step_breakdown")
    )
    assert spans == steps


def test_a_layers_span_runs_from_its_first_kernel_to_its_last(load, rows):
    def body(gpu):
        for layer, lengths in (("first", (100, 50)), ("second", (30,))):
            with gpu.inside(layer):
                for length in lengths:
                    gpu.run("aten::mm", length)
        gpu.item()

    load(training(body, steps=2))
    spans = (
        "select step, layer, duration_ps // 1000000 from layer_spans where device <> 'CPU' order by start_ps"
    )
    assert rows(spans) == [(step, *span) for step in (0, 1) for span in (("first", 150), ("second", 30))]


def test_a_gap_names_its_cause_and_what_to_blame(load, rows):
    def body(gpu):
        gpu.run("aten::mm", 100)
        with gpu.inside("loss"):
            gpu.item()
        gpu.annotated("load_batch", 300)
        gpu.python(40)
        gpu.run("aten::add", 100)

    load(training(body, steps=1))
    assert rows("select cause, op, layer, duration_ps // 1000000 from idle_gaps order by start_ps") == [
        ("sync", "aten::item", "loss", 3),
        ("input", "load_batch", None, 300),
        ("python", None, None, 40),
        ("host", "aten::add", None, 14),
    ]
    assert rows("select op, delay_ps from launches order by start_ps") == [
        ("aten::mm", DELAY_US * US),
        ("aten::add", DELAY_US * US),
    ]


def test_the_path_goes_through_a_wait_and_skips_work_that_nothing_waits_for(load, rows):
    def body(gpu):
        gpu.run("aten::mm", 500)
        gpu.item()
        gpu.run("aten::relu", 50)
        gpu.python(200)
        gpu.run("aten::add", 30)

    load(training(body, steps=1))
    computing = "select op, duration_ps // 1000000 from critical_path where activity = 'compute' order by 2"
    assert rows(computing) == [("aten::add", 30), ("aten::mm", 500)]
    assert rows("select side from path_spans order by start_ps") == [("device",), ("host",), ("device",)]


@pytest.mark.slow
def test_the_totals_outlive_the_events(load, db, cli):
    load(random_trace(0), run="whole")
    load(random_trace(0), run="light", events=False)
    for view in ("step_breakdown", "idle_steps", "critical_path", "findings"):
        whole, light = (
            db.query(f"select * exclude (run) from {view} order by all", runs=run).rows
            for run in ("whole", "light")
        )
        assert whole == light != []
    done = cli("query", "select count(*) from idle_gaps", "--run", "light")
    assert "stored without events" in done.out + done.err


@pytest.mark.parametrize(("work_us", "is_starved"), [(100, True), (5000, False)])
def test_the_reports_agree_on_input(load, db, work_us, is_starved):
    load(training(lambda gpu: (gpu.annotated("load_batch", 1000), gpu.run("aten::mm", work_us))))
    [stage] = [row for row in db.report("host-ops") if row["stage"] == "input"]
    assert (stage["verdict"] == "starved") == is_starved
    assert db.report("input").column("verdict") == ["input-bound" if is_starved else "not input-bound"]
    assert ("input" in db.advise("run").column("kind")) == is_starved
