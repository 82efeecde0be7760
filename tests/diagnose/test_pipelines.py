"""Sends matched with receives, and the bubble of a pipeline."""

import pytest

from tests.builders import US, kineto
from tests.builders.pipeline import TRANSFER_US, pipeline


@pytest.mark.parametrize(
    ("stated", "skew_us"), [("nothing", 0), ("directions", 0), ("peers", 7777), ("directions", 777_777)]
)
def test_the_bubble_is_all_waiting_but_the_transfers_and_no_stage_is_a_straggler(
    load, rows, db, stated, skew_us
):
    load(pipeline([2000] * 4, stated=stated, skew_us=skew_us))
    [bubble] = db.advise("run")
    assert (bubble["kind"], bubble["name"]) == ("bubble", "pipeline") and "micro-batches" in bubble["advice"]
    # With p stages and m micro-batches, a stage waits for (p - 1) / (m + p - 1) of the step.
    assert bubble["saving_share"] == pytest.approx(3 / 7, rel=0.02)
    assert rows("from stragglers where is_straggler") == []
    if stated == "peers" or (stated == "directions" and not skew_us):
        sends = (
            "select count(*), min(transfer_ps), max(transfer_ps), bool_and(is_bubble) from collective_waits"
        )
        assert rows(f"{sends} where collective = 'send_recv'") == [
            (3 * 48, TRANSFER_US * US, TRANSFER_US * US, True)
        ]


def test_an_uneven_stage_is_named(load, db):
    load(pipeline([2000, 2000, 3000, 2000]))
    [bubble] = db.advise("run")
    assert bubble["name"] == "rank 2" and "12.00 ms (50%) longer" in bubble["evidence"]
    assert bubble["advice"].startswith("Move layers")
    [sends] = [row for row in db.report("collectives") if row["collective"] == "send_recv"]
    assert sends["bubble_ps"] + sends["transfer_ps"] == sends["time_ps"] and sends["waited_for"] is None


def test_one_stage_alone_shows_its_bubble(load, db):
    load(pipeline([2000] * 4)["rank0.json"])
    [bubble] = db.advise("run")
    assert bubble["kind"] == "bubble" and bubble["saving_share"] == pytest.approx(3 / 7, rel=0.02)


def test_a_ring_is_no_pipeline(load, rows):
    def rank(number, compute_us):
        events = []
        for at in range(1000, 20_000, 5000):
            events += [kineto.step(at, at, 5000), *kineto.launched("aten::mm", "gemm", at, compute_us, at)]
            events += [
                kineto.launch(at + 20, at + 1),
                kineto.kernel("ncclDevKernel_SendRecv", at + 10 + compute_us, 5000 - compute_us, at + 1),
            ]
        return kineto.trace(events, distributedInfo={"rank": number, "world_size": 2})

    load({"0.json": rank(0, 3000), "1.json": rank(1, 4000)})
    assert rows("select kind from findings where kind in ('bubble', 'communication')") == [("communication",)]
    assert rows("select host from stragglers where is_straggler") == [("rank 1",)]
