"""Comparing recordings by their lines of code."""

import json
import random

import pytest

from tests.builders import MS, US
from tests.builders.recording import SCRIPT, step_log, window

CLIPPING = ["import clipping", *SCRIPT[:4], "clip(weights)", SCRIPT[4]]


def commit(digit, subject):
    return {"profdb-context.json": json.dumps({"git.commit": digit * 40, "git.subject": subject})}


def lines_of(result):
    return [(row["kind"], row["source_line"], row["line_text"], row["line_change"]) for row in result]


def test_a_cause_quotes_its_line_and_says_which_commits_changed_it(db, load, cli):
    load(window(steps=6) | commit("a", "Train"), run="base")
    load(window(steps=6, clip=400, script=CLIPPING) | commit("b", "Clip the gradients"), run="new")
    assert lines_of(db.check("new", "base")) == [("work", "train.py:6", "clip(weights)", "new")]
    said = cli("check", "new", "--baseline", "base").out
    assert "   train.py:6  clip(weights)\n" in said
    assert "changed in aaaaaaaaaa..bbbbbbbbbb (Clip the gradients): train.py:6 (new)." in said
    assert lines_of(db.diff("new", "base", by="cause"))[0] == (
        "work",
        "train.py:6",
        "clip(weights)",
        "removed",
    )


def test_python_time_is_at_its_line_though_that_has_moved(db, load):
    load(window(steps=6) | commit("a", "Train"), run="base")
    load(window(steps=6, log=3000, script=["import more", *SCRIPT]) | commit("b", "Log more"), run="new")
    check = db.check("new", "base")
    assert (lines_of(check), check.column("net_ps")) == (
        [("python", "train.py:5", "log(y)", "same")],
        [2700 * US],
    )
    assert "None of the causes' lines changed in aaaaaaaaaa..bbbbbbbbbb (Log more)." in check.notes


def test_a_wait_for_input_is_at_its_line(db, load):
    load(window(steps=6), run="base")
    load(window(steps=6, fetch=2000), run="new")
    assert lines_of(db.check("new", "base")) == [("input", "train.py:1", "for x in loader:", "same")]


def test_python_in_a_new_line_counts_where_the_same_in_an_old_one_could_be_noise(db, load):
    script = [*SCRIPT[:4], "report()", SCRIPT[4]]
    load(window(steps=6), run="base")
    load(window(steps=6, log=450), run="slower")
    load(window(steps=6, report=150, script=script), run="added")
    assert db.check("slower", "base").passed
    assert lines_of(db.check("added", "base")) == [("python", "train.py:5", "report()", "new")]
    load(window(steps=6, log=2300, report=1000, script=script), run="both")
    both = db.check("both", "base")
    assert list(zip(both.column("line_text"), both.column("net_ps"), strict=True)) == [
        ("log(y)", 2000 * US),
        ("report()", 1000 * US),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_lines_pair_wherever_they_move_and_add_up_to_each_step(db, load, seed):
    chance, script = random.Random(seed), list(SCRIPT)
    for number in range(20):
        script.insert(chance.randint(0, len(script)), f"# remark {number}")
    load(window(steps=6), run="base")
    load(window(steps=6, log=900, script=script), run="new")
    diff = db.diff("base", "new", by="line")
    assert {row["line_text"]: (row["name"], row["delta_ps"]) for row in diff} == {
        text: (f"train.py:{script.index(text) + 1}", 600 * US * (text == "log(y)")) for text in SCRIPT
    }
    assert (sum(diff.column("base_ps")), sum(diff.column("new_ps"))) == (1100 * US, 1700 * US)


def test_an_edited_line_keeps_its_past(db, load):
    edited = {
        name: text.replace('"log(y)"', '"log(y, x)"') for name, text in window(steps=6, log=900).items()
    }
    facts = json.loads(edited["rank0.window.json"])
    facts["files"][0]["digests"] = (
        facts["files"][0]["digests"][:24] + "0" * 8 + facts["files"][0]["digests"][32:]
    )
    load(window(steps=6), run="base")
    load(edited | {"rank0.window.json": json.dumps(facts)}, run="new")
    row = next(iter(db.diff("base", "new", by="line")))
    assert (row["line_text"], row["line_change"], row["base_ps"]) == ("log(y, x)", "edited", 300 * US)


def test_a_new_graph_break_is_a_cause_with_its_line(db, load):
    old, added = ("log(y)", "Failed to trace print"), ("y = x @ weights", "Unsupported Tensor.item() call")
    load(window(breaks=[old]), run="base")
    load(window(breaks=[old], script=["import more", *SCRIPT]), run="moved")
    load(window(breaks=[old, added]), run="new")
    assert len(db.diff("base", "moved", by="cause")) == 0
    (cause,) = db.diff("base", "new", by="cause")
    assert (cause["kind"], cause["why"]) == ("compile", "graph breaks 1 → 2 (Unsupported Tensor.item() call)")
    assert cause["source_line"] == "train.py:2"


def test_runs_without_lines_say_how_to_get_them(db, load):
    load(window(), run="base")
    load(window()["rank0.pt.trace.json"], run="new")
    with pytest.raises(Exception, match="Run new has no lines of code"):
        db.diff("base", "new", by="line")
    assert db.check("new", "base").passed


def test_a_trend_follows_the_unprofiled_step(db, load):
    for run, step_ms in (("a", 10), ("b", 12)):
        load(window() | step_log([500] * 6 + [step_ms] * 20), run=run)
    assert db.trend(metric="unprofiled_step_time").column("unprofiled_step_ps") == [10 * MS, 12 * MS]


@pytest.mark.parametrize(("report", "lines"), [(300, ["log(y)"]), (400, ["log(y)", "report()"])])
def test_own_line_share(db, load, report, lines):
    load(window(steps=6), run="base")
    load(window(steps=6, log=2300, report=report, script=[*SCRIPT[:4], "report()", SCRIPT[4]]), run="both")
    assert db.check("both", "base").column("line_text") == lines
