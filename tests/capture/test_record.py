"""`profdb record` and `profdb.capture` on real PyTorch scripts."""

import os
import re
import shlex
import signal
import subprocess
import sys

import pytest
import yaml

import profdb
from tests.builders import ROOT
from tests.capture.conftest import SCRIPTS
from tests.conftest import COMMAND, command
from tests.store.test_crashes import wait_for


def test_the_tutorial_names_a_changed_layer_in_three_commands(db, tmp_path):
    (tmp_path / "data_samples").symlink_to(ROOT / "data_samples")
    tutorial = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    lines = re.findall(r"^\$ profdb (.*)", tutorial, re.MULTILINE)[:3]
    first, second, verdict = (command(db.path, *shlex.split(line)) for line in lines)
    assert (first.status, second.status, verdict.status, first.out[:5]) == (0, 0, 1, "loss ")
    assert re.search(r"^layers\.2/mlp.*\n.*512.*1024", verdict.out, re.MULTILINE), verdict.out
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
def test_the_workflow_runs_from_an_empty_store(tmp_path):
    workflow = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text("utf-8"), re.DOTALL)[1]
    (job,) = yaml.safe_load(workflow)["jobs"].values()
    (checkout := tmp_path / "checkout").mkdir()
    summary, script = (
        tmp_path / "summary.md",
        (ROOT / "data_samples" / "scripts" / "train.py").read_text("utf-8"),
    )

    def git(*words):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@localhost"]
        return subprocess.check_output(["git", *identity, *words], cwd=checkout, text=True).strip()

    def commit(text):
        (checkout / "train.py").write_text(text.replace("128, 64, 8, 500", "128, 16, 8, 500"))
        git("add", "train.py", "requirements.txt")
        git("commit", "-m", "Train")
        return git("rev-parse", "HEAD")

    def status_of(event, head, base=""):
        variables = {"GITHUB_SHA": head, "BASE_SHA": base, "PROFDB_STORE": tmp_path / "store"}
        variables |= {"GITHUB_STEP_SUMMARY": summary, "RUNNER_TEMP": tmp_path, "PIP_NO_INDEX": "1"}
        for step in job["steps"]:
            if "run" in step and event in step.get("if", event):
                done = subprocess.run(["bash", "-ec", step["run"]], cwd=checkout, env=os.environ | variables)
                if done.returncode:
                    return done.returncode
        return 0

    git("init", "--initial-branch=main")
    (checkout / "requirements.txt").touch()
    base = commit(script)
    assert status_of("push", base) == 0 and "no baseline yet" in summary.read_text()
    git("switch", "--create", "wider")
    head = commit(script.replace("number == options.wide", "number == 1").replace("1024", "2048"))
    assert status_of("pull_request", head, base) == 1 and "layers.1/mlp" in summary.read_text()
    db = profdb.open(tmp_path / "store")
    state = "select tags['git.commit'], tags['git.branch'], tags['git.dirty'] from runs order by started_at"
    assert db.query(state).rows == [(base, "main", "false"), (base, None, "false"), (head, "wider", "false")]
    assert f"Commits: {base[:10]}..{head[:10]}" in db.diff(base, head).notes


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
