"""`profdb record` and `profdb.capture` on real PyTorch scripts."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest

import profdb
from tests.builders import ROOT
from tests.capture.conftest import PYTHON, SCRIPTS, Captured
from tests.conftest import COMMAND, command
from tests.store.test_crashes import wait_for


def test_the_tutorial_names_a_changed_layer_and_its_line_in_three_commands(db, tmp_path):
    (tmp_path / "data_samples").symlink_to(ROOT / "data_samples")
    tutorial = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    lines = re.findall(r"^\$ profdb (.*)", tutorial, re.MULTILINE)[:3]
    first, second, verdict = (command(db.path, *shlex.split(line)) for line in lines)
    assert (first.status, second.status, verdict.status, first.out[:5]) == (0, 0, 1, "loss ")
    assert re.search(r"ms  layers\.2/mlp: .*512.*1024", verdict.out, re.MULTILINE), verdict.out
    assert "train.py:29  return self.down_proj(nn.functional.gelu(self.up_proj(x)))\n" in verdict.out
    products = """select phase, scope, sum(calls) / 5 from op_shapes join (select distinct layer, scope from op_metrics)
        using (layer) where layer = 'layers.2/mlp/up_proj' and op_type like '%mm' group by all order by 1"""
    assert db.query(products, runs="wider").rows == [
        ("backward", "layers.2.mlp.up_proj", 2),
        ("forward", "layers.2.mlp.up_proj", 1),
    ]
    (run,) = db.query("select steps, tags, peak_bytes from runs join run_summaries using (run)", runs="wider")
    assert run["steps"] == 5 and run["peak_bytes"] > 10**7
    assert run["tags"]["command"].endswith("train.py --wide 2") and {"version.torch", "device"} < set(
        run["tags"]
    )


@pytest.mark.slow
def test_a_script_that_ends_early_keeps_its_whole_steps_and_its_status(record, rows, monkeypatch):
    monkeypatch.setenv("STATUS", "7")
    assert "Only 3 of 5 steps were profiled" in record("small.py", 6, status=7).err
    products = "select layer, calls from op_shapes where op_type = 'aten::addmm' order by 1"
    assert rows(products) == [("body/0", 3), ("head", 3)]


def test_a_failure_of_profiling_leaves_the_training_alone(record, db):
    done = record("small.py", 9, "broken-profiler", status=2)
    assert done.out.startswith("loss -9.90") and "the training goes on" in done.err and not db.exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["python", "-c", "print(1)"], 2, "imported neither"),
        (["python", "-c", "exit(3)"], 3, "failed before its first training step"),
        (["python", "-I", "-c", "pass"], 2, "no Python loaded the hook"),
        (["absent.py"], 2, "Try `-- python absent.py`"),
    ],
)
def test_a_command_that_trains_nothing(db, words, status, message):
    done = command(db.path, "record", "--", *words)
    assert (done.status, message in done.err) == (status, True), done.err


COUNTS_SIGNALS = """
import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: print("got", flush=True))
print("ready", flush=True)
sys.stdin.read()
"""


def test_a_signal_arrives_once_whether_it_is_sent_to_profdb_or_to_its_group(db):
    words = [*COMMAND, "record", "--store", db.path, "--", sys.executable, "-c", COUNTS_SIGNALS]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, start_new_session=True, **streams) as process:
        assert process.stdout.readline() == "ready\n"
        for send in (os.killpg, os.kill, os.killpg, os.kill):
            time.sleep(0.2)
            send(process.pid, signal.SIGUSR1)
            assert process.stdout.readline() == "got\n"
        time.sleep(0.2)
        assert process.communicate()[0] == ""


def test_a_sigterm_keeps_the_complete_steps_and_still_ends_the_script(record, rows):
    done = record("small.py", 9, "terminated", status=-signal.SIGTERM)
    assert done.out == "" and rows("select step from steps order by step") == [(3,), (4,), (5,)]


@pytest.mark.slow
def test_a_killed_job_keeps_its_step_log(record):
    record("small.py", 30, "killed", options=["--keep", "kept"], status=128 + signal.SIGKILL)
    assert [step for step, _, _ in Captured("kept").logged] == list(range(1, 20))


@pytest.mark.slow
def test_a_signal_asks_for_a_window_and_the_run_is_stored_again(db, tmp_path):
    words = [*COMMAND, "record", "--store", db.path, "--keep", "kept", "--"]
    words += [PYTHON, SCRIPTS / "small.py", "100000", "slow"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        assert any("stored" in line for line in process.stderr)
        process.send_signal(signal.SIGURG)
        assert any("because a signal asked for it" in line for line in process.stderr)
        process.terminate()
    assert [each["reason"] for each in Captured("kept").later] == ["signal"]
    assert not (tmp_path / "kept" / ".profdb-capture").exists()


@pytest.mark.slow
def test_stop_waits_for_the_training_after_an_evaluation(record, rows):
    assert record("small.py", 10**9, "evaluates", options=["--stop"]).out == ""
    assert rows("select sum(occurrences) from op_metrics where op = 'aten::addmm'") == [(10,)]


@pytest.mark.slow
def test_steps_can_be_timed_without_a_profile(db):
    messages, words = [], [PYTHON, SCRIPTS / "small.py", "100000", "slow", "broken-profiler"]
    recording = db.record(words, steps=0, stop_after=12, on_message=messages.append)
    assert (recording.status, recording.outcome, messages, len(recording.step_times_ps)) == (0, None, [], 9)
    assert min(recording.step_times_ps) > 0.02 * 10**12


@pytest.mark.slow
def test_the_run_is_stored_while_the_script_goes_on_and_a_signal_reaches_it(db):
    words = [*COMMAND, "record", "--store", db.path, "--", "python", SCRIPTS / "small.py", "9", "lingers"]
    with subprocess.Popen(words) as process:
        wait_for(lambda: len(db.runs()))
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM


@pytest.mark.slow
def test_too_few_steps_another_profiler_and_stopping(record, rows):
    assert "ended after 2 steps" in record("small.py", 2, status=2).err
    assert "a profiler of its own" in record("small.py", 9, "own-profiler", status=2).err
    assert record("small.py", 10**9, options=["--stop", "--steps", "2"]).out == ""
    assert rows("select step from steps order by step") == [(3,), (4,)]


@pytest.mark.slow
def test_capture_from_python():
    subprocess.run([sys.executable, SCRIPTS / "small.py", "9", "capture"], check=True)
    db = profdb.open()
    assert db.query("select run, steps, tags['lr'] from runs").rows == [("own", 2, "0.01")]
    assert {"body", "head"} < set(db.report("layers", depth=1).column("layer"))


def test_an_object_is_not_mixed_with_the_output_of_the_script(db):
    done = command(db.path, "record", "--format", "object", "--", "python", "-c", "print('loss'); exit(3)")
    reply = json.loads(done.out)
    assert (reply["status"], "failed before" in reply["error"], done.err[:4]) == (3, True, "loss")
