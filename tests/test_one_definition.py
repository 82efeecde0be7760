"""Every command, and the page, give the same number for the same figure."""

import pytest

from profdb.model.units import time_text
from profdb.query.session import Session
from profdb.store.store import Store
from profdb.web.runs import run_details, run_figures, run_list
from tests.builders import kineto
from tests.conftest import slow

PARTS = ("compute_ps", "exposed_communication_ps", "copy_ps", "idle_ps")


def page_of(db, run):
    store = Store.at(db.path)
    with store.snapshot() as stored:
        session = Session(store, {run: stored[run]})
    return run_list(session.records)[0], run_figures(session)["columns"], run_details(session)[run]


def value(db, sql, run):
    return db.query(sql, runs=run).rows[0][0]


@pytest.mark.parametrize("run", ["night-09", "synthetic-gpus", *slow("jax", "tensorflow")])
def test_step_time_is_one_number(samples, run):
    step_ps = samples.runs(run).column("step_time_ps")[0]
    listed, figures, details = page_of(samples, run)
    others = [
        value(samples, "select step_time_ps from run_summaries", run),
        value(samples, "select avg(duration_ps) from step_means", run),
        value(samples, f"select avg({' + '.join(PARTS)}) from step_means", run),
        value(samples, "select sum(duration_ps * weight) from critical_path", run),
        samples.report("summary", run).column("step_time_ps")[0],
        samples.trend(run).column("step_time_ps")[0],
        samples.check(run, budgets={"step_time": "1us"}).column("new_ps")[0],
        listed["step_time_ps"],
        figures["step_time_ps"][0],
        sum(details["breakdown"]["columns"]["time_ps"]),
    ]
    assert others == pytest.approx([step_ps] * len(others), abs=10)
    assert time_text(step_ps) in samples.advise(run).notes[0]
    assert f"{time_text(step_ps)} → {time_text(step_ps)}" in " ".join(samples.diff(run, run).notes)


@pytest.mark.parametrize(
    ("times", "mean"),
    [([100, 100, 160], 120), ([400, 100, 100, 130], 110), ([140, 100, 120], 120), ([400, 100], 250)],
    ids=[
        "the last step counts",
        "warm-up does not",
        "a little slower is no warm-up",
        "two steps cannot tell",
    ],
)
def test_step_time_is_the_mean_of_the_counted_steps(load, rows, times, mean):
    starts = [sum(times[:step]) for step in range(len(times))]
    events = [kineto.step(step, start, times[step]) for step, start in enumerate(starts)]
    load(kineto.trace(events + [kineto.span("aten::mm", start + 1, 50) for start in starts]))
    assert rows("select step_time_ps, duration_ps from runs, step_means") == [(mean * 10**6,) * 2]


def assert_ranks_agree(db, run):
    ranks = {(row["host"], row["device"]): row for row in db.report("stragglers", run, all="yes")}
    means = {(row["host"], row["device"]): row for row in db.query("from step_means", runs=run)}
    drawn = page_of(db, run)[2]["ranks"]["columns"]
    assert len(ranks) > 1 and ranks.keys() == means.keys()
    for at, rank in enumerate(zip(drawn["host"], drawn["device"], strict=True)):
        assert ranks[rank]["compute_ps"] == means[rank]["compute_ps"] == drawn["compute_ps"][at]
        assert means[rank]["exposed_communication_ps"] == drawn["exposed_communication_ps"][at]
        assert ranks[rank]["late_ps"] == drawn["late_ps"][at]
    [late_ps] = [row["late_ps"] for row in ranks.values() if row["is_straggler"]]
    [finding] = [row for row in db.advise(run) if row["kind"] == "straggler"]
    assert time_text(late_ps) in finding["evidence"] and finding["saving_ps"] <= late_ps


def test_the_figures_of_ranks_agree(samples):
    assert_ranks_agree(samples, "synthetic-gpus")
    over_steps = "select sum(exposed_communication_ps) from {} where run = 'synthetic-gpus'"
    assert (
        samples.query(over_steps.format("utilization")).rows
        == samples.query(over_steps.format("step_breakdown")).rows
    )


@pytest.mark.slow
def test_the_figures_of_real_ranks_agree(shared, db):
    db.ingest(shared / "corpus" / "kineto" / "dlrm-8rank")
    assert_ranks_agree(db, "dlrm-8rank")
