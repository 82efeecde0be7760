"""What a check says to reviewers, to programs and in a notebook."""

import json
import os
import re
import shlex
import subprocess

import pytest

from tests.builders import recording
from tests.builders.repository import Project
from tests.compare.conftest import LAYERS

WIDER = {"gpu": "H100", "layers": LAYERS | {"block_1": 1500}}
USUAL = {"gpu": "H100"}


@pytest.fixture
def pair(add):
    add("main", **USUAL)
    add("wider", **WIDER)


def reply(cli, *words):
    done = cli(*words, "--format", "object")
    found = json.loads(done.out)
    assert found["status"] == done.status and (found["error"] is None) == (done.status < 2)
    return found


def words_in_a_shell(command):
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"])
    return os.fsdecode(printed).split("\0")[1:-1]


def test_the_verdict_reads_as_a_sentence_and_a_line_for_each_cause(load, cli):
    for name, clip in (("a" * 40, 0), ("b" * 40, 300)):
        script = [*recording.SCRIPT[:4], *["clip(weights)"] * bool(clip), recording.SCRIPT[4]]
        load(recording.window(clip=clip, script=script), run=name)
    lines = cli("check", "b*", "-b", "a*").out.splitlines()
    assert re.fullmatch(r"bbbbbbb is \d+% slower than aaaaaaa: 1\.10 ms → 1\.40 ms a step\.", lines[0])
    assert re.fullmatch(r"  \+290\.00 µs  .*   train\.py:5  clip\(weights\)", lines[2]), lines
    comment = cli("check", "b*", "-b", "a*", "-f", "markdown").out
    assert "| Change | Cause | Line |" in comment and "| train.py:5 `clip(weights)` |" in comment
    assert "a" * 8 not in comment and "profdb accept 'bbbbbbb*'" in comment


@pytest.mark.parametrize("pace", [1, 0.98, 0.9, 1.03])
def test_a_headline_gives_only_two_times_if_its_percentage_fits_them(add, db, pace):
    add("main", **USUAL)
    add("wider", layers=LAYERS | {"block_1": 2500}, gpu="H100", pace=pace)
    headline = db.diff("main", "wider").notes[0]
    percent, before, after = map(
        float, re.search(r"(\d+)% slower.* ([\d.]+) ms → ([\d.]+) ms", headline).groups()
    )
    assert "drift" in headline or percent == pytest.approx(100 * (after / before - 1), rel=0.06)
    assert ("drift" in headline) == (pace != 1)


@pytest.mark.parametrize(
    ("base", "new", "layer"),
    [("a" * 40, "b" * 40, "block"), ("-lr=1", "it's $(new) [1]", "b[0]*"), ("one\ttab", "--help", "-x")],
)
def test_the_next_commands_run_as_printed(add, cli, db, monkeypatch, tmp_path, base, new, layer):
    add(base, LAYERS | {layer: 1000}, **USUAL)
    add(new, LAYERS | {layer: 2000}, **USUAL)
    commands = cli("check", "--baseline", base, "--", new).out.partition("Next:\n")[2].splitlines()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PROFDB_STORE")
    assert [shlex.split(each)[1] for each in commands] == ["diff", "trend", "accept"]
    done = [cli(*words_in_a_shell(each)) for each in commands]
    assert [each.status for each in done] == [0, 0, 0] and "+" in done[1].out, done
    assert db.check(new, base).passed


def test_a_check_that_cannot_judge_says_why_in_markdown(pair, cli):
    done = cli("check", "wider", "-b", "<mian>", "-f", "markdown")
    assert (done.status, done.out.splitlines()[0]) == (2, "### There is no verdict")
    assert r"No run named '\<mian\>'" in done.out and "No run named" in done.err


def test_the_object_has_the_verdict_the_figures_the_rows_and_the_notes(pair, cli):
    found = reply(cli, "check", "wider", "-b", "main")
    assert (found["verdict"], found["passed"], found["status"]) == ("slower", False, 1)
    assert found["rows"] == json.loads(cli("check", "wider", "-b", "main", "-f", "json").out)
    assert found["change"] == pytest.approx(found["net_ps"] / found["base_ps"], rel=0.05)
    assert sum(cause["net_ps"] for cause in found["causes"]) == found["new_ps"] - found["base_ps"]
    assert "slower than main" in found["notes"][0] and found["next"]
    assert [reply(cli, "diff", *sides)["verdict"] for sides in (("wider", "main"), ("main", "main"))] == [
        "faster",
        "same",
    ]
    assert reply(cli, "advise", "main")["step_time_ps"] > 0


def test_every_command_gives_one_object_and_so_does_an_error(pair, cli, tmp_path):
    rows = {
        ("runs",): 2,
        ("trend",): 2,
        ("report", "summary"): 2,
        ("query", "select 1 where false"): 0,
        ("ingest", tmp_path / "runs" / "main", "--run", "again"): 1,
        ("tag", "*", "a=b"): 3,
        ("accept", "wider"): 1,
        ("export", "runs", "-o", tmp_path / "runs.csv"): 1,
        ("remove", "again"): 1,
    }
    assert {words: len(reply(cli, *words)["rows"]) for words in rows} == rows
    errors = {
        ("check", "wider", "-b", "mian"): "Did you mean 'main'",
        ("check", "--no-such-option"): "No such option",
        ("query", "selec"): "selec",
        ("ingest", tmp_path / "absent"): "absent",
    }
    for words, message in errors.items():
        found = reply(cli, *words)
        assert (found["verdict"], found["status"], message in found["error"]) == ("unknown", 2, True), found


def test_expecting_a_gain_fails_without_one(pair, add, cli):
    add("again", **USUAL)
    pairs = {("main", "wider"): 0, ("again", "main"): 1, ("wider", "main"): 1}
    assert {
        (new, base): cli("check", new, "-b", base, "--expect", "faster").status for new, base in pairs
    } == pairs
    assert cli("check", "main", "--budget", "step_time=1s", "--expect", "faster").status == 2


def test_a_trailer_accepts_the_change_of_its_commit_and_no_other(add, db, tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    messages = ("First", "Widen\n\nProfdb-Accept: a better loss", "Pushed with it")
    first, widens, last = (project.commit({}, message) for message in messages)
    add("main", tags={"git.commit": first}, **USUAL)
    add("tagged", tags={"git.commit": widens, "git.accept": "a better loss"}, **WIDER)
    add("pushed", tags={"git.commit": last}, **WIDER)
    add("other flags", tags={"git.commit": widens, "git.accept": "a better loss"}, **USUAL)
    monkeypatch.chdir(tmp_path)
    assert db.check("tagged", "main").passed and not db.check("pushed", "main").passed
    assert not db.check("tagged", "other flags").passed
    assert (
        "The baseline starts at tagged, whose change was accepted."
        in db.check("pushed", ["main", "tagged"]).notes
    )
    monkeypatch.chdir(project.root)
    assert "was accepted: a better loss" in db.check("pushed", "main").notes[1]


def test_a_notebook_shows_tables_in_which_text_stays_text(pair, db):
    page = db.query("select '<b>' || range as \"<i>\", 1500000 as time_ps from range(100)")._repr_html_()
    assert (page.count("<tr>"), "40 more rows" in page, "1.50 µs" in page) == (61, True, True)
    assert "&lt;b&gt;0" in page and "<b>" not in page and "<i>" not in page
    assert re.search(
        r"<strong>wider is .* slower than main.*<td[^>]*>block_1: ", db.check("wider", "main")._repr_html_()
    )
