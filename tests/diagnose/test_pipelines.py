"""Sends matched with receives, and the bubble of a pipeline."""

import pytest

import profdb
from tests.builders import US, kineto, save
from tests.builders.pipeline import TRANSFER_US, pipeline

EVEN = [2000] * 4
# With p stages and m micro-batches, a stage waits for (p - 1) / (m + p - 1) of the step.
BUBBLE_SHARE = 3 / 7


def ring_member(rank, compute_us):
    events = []
    for at in range(1000, 20_000, 5000):
        events += [kineto.step(at, at, 5000), *kineto.launched("aten::mm", "gemm", at, compute_us, at)]
        events += [
            kineto.launch(at + 20, at + 1),
            kineto.kernel("ncclDevKernel_SendRecv", at + 10 + compute_us, 5000 - compute_us, at + 1),
        ]
    return kineto.trace(events, distributedInfo={"rank": rank, "world_size": 2})


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    files = {
        "directions": pipeline(EVEN),
        "no-directions": pipeline(EVEN, stated="nothing"),
        "skewed": pipeline(EVEN, skew_us=777_777),
        "skewed-peers": pipeline(EVEN, stated="peers", skew_us=7777),
        "one-stage": {"rank0.json": pipeline(EVEN)["rank0.json"]},
        "uneven": pipeline([2000, 2000, 3000, 2000]),
        "ring": {"0.json": ring_member(0, 3000), "1.json": ring_member(1, 4000)},
    }
    for run, its in files.items():
        for name, content in its.items():
            save(folder / "runs" / run / name, content)
    db = profdb.open(folder / "store")
    db.ingest(folder / "runs" / "*", jobs=1, events=False)
    return db


@pytest.fixture(scope="module")
def found(runs):
    rows = list(runs.query("from findings order by rank"))
    return lambda run: [row for row in rows if row["run"] == run]


@pytest.mark.parametrize("run", ["directions", "no-directions", "skewed", "skewed-peers", "one-stage"])
def test_the_bubble_is_all_waiting_but_the_transfers(found, run):
    [bubble] = found(run)
    assert (bubble["kind"], bubble["name"]) == ("bubble", "pipeline") and "micro-batches" in bubble["advice"]
    assert bubble["saving_share"] == pytest.approx(BUBBLE_SHARE, rel=0.02)


def test_each_send_is_matched_by_its_time_or_by_its_peer(runs):
    sends = """select count(*), min(transfer_ps), max(transfer_ps), bool_and(is_bubble) from collective_waits
        where collective = 'send_recv' group by run"""
    matched = runs.query(sends, runs=["directions", "skewed-peers"]).rows
    assert matched == [(3 * 48, TRANSFER_US * US, TRANSFER_US * US, True)] * 2


def test_an_uneven_stage_is_named(runs, found):
    [bubble] = found("uneven")
    assert bubble["name"] == "rank 2" and "12.00 ms (50%) longer" in bubble["evidence"]
    assert bubble["advice"].startswith("Move layers")
    [sends] = [row for row in runs.report("collectives", "uneven") if row["collective"] == "send_recv"]
    assert sends["bubble_ps"] + sends["transfer_ps"] == sends["time_ps"] and sends["waited_for"] is None


def test_no_stage_is_a_straggler_and_a_ring_is_no_pipeline(runs, found):
    assert runs.query("select run, host from stragglers where is_straggler").rows == [("ring", "rank 1")]
    assert {row["kind"] for row in found("ring")} & {"bubble", "communication"} == {"communication"}
