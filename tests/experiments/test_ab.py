"""`profdb ab` on real PyTorch scripts."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import COMMAND
from tests.experiments.conftest import MODEL, MORE_WORK, SCRIPT, TRAIN, contents
from tests.store.test_crashes import wait_for

SLEEPS_LONGER = SCRIPT.replace("0.01", "0.04")


def test_more_work_fails_with_its_line_and_leaves_no_trace(trained, cli, tmp_path):
    trained.write(
        {"model.py": MORE_WORK, "train.py": SCRIPT.replace("for step", "open('log', 'w')\nfor step")}
    )
    before = contents(trained.root)
    done = cli("ab", "main", "--max-time", "1", "--", *TRAIN)
    assert done.status == 1, done.err
    assert re.match(r"the working tree (is .* ± .*slower|does .* more work) than main", done.out), done.out
    assert re.search(r"\+[\d.]+ ms .*\s+model\.py:11 +for _ in range\(8\): y = torch\.tanh", done.out), (
        done.out
    )
    assert contents(trained.root) == before and not any((tmp_path / "scratch").iterdir())
    (command,) = done.out.partition("Next:")[2].split("\n")[1:-1]
    assert cli(*shlex.split(command)[1:]).status == 0


@pytest.mark.slow
def test_a_gain_in_the_same_work_is_proved_and_unchanged_code_is_no_gain(trained, db):
    trained.commit({"train.py": SLEEPS_LONGER})
    same = db.ab("HEAD", TRAIN, expect="faster", max_time=1)
    assert (same.verdict in ("same", "unknown"), same.column("kind")) == (True, ["expectation"])
    assert same.verdict == "same" or "could have been missed" in same.notes[0]
    trained.write({"train.py": SCRIPT})
    gain = db.ab("HEAD", TRAIN, expect="faster", max_time=60)
    figures = gain.presentation.figures
    assert (gain.passed, gain.verdict, figures["net_ps"]) == (True, "faster", pytest.approx(-30e9, rel=0.3))
    assert sum(gain.causes.column("net_ps")) == figures["net_ps"] and len(db.runs()) == 4


@pytest.mark.slow
def test_a_trailer_in_the_pull_request_accepts_its_change(trained, cli):
    trained.git("switch", "--create", "wider")
    trained.commit({"model.py": MORE_WORK}, "Mix more\n\nProfdb-Accept: a better loss")
    trained.commit({"notes.txt": "Later."})
    trained.git("switch", "main")
    trained.git("merge", "--no-ff", "wider")
    reply = json.loads(cli("ab", "HEAD^1", "--max-time", "1", "-f", "object", "--", *TRAIN).out)
    assert (reply["status"], reply["verdict"], reply["accepted"]) == (0, "slower", "a better loss")


@pytest.mark.slow
def test_both_sides_importing_the_working_tree_is_refused(trained, db):
    (trained.root / "model.py").unlink()
    trained.commit({"src/model.py": MODEL})
    trained.write({"src/model.py": MORE_WORK})
    with pytest.raises(
        Exception, match=r"main imports the project from outside its own checkout.*PYTHONPATH=src"
    ):
        db.ab("main", TRAIN, environment=os.environ | {"PYTHONPATH": str(trained.root / "src")})
    assert not db.ab("main", TRAIN, environment=os.environ | {"PYTHONPATH": "src"}, max_time=1).passed


@pytest.mark.slow
def test_two_short_commands_that_cannot_be_alive_at_once(trained, cli):
    locks = "import fcntl\nfcntl.flock(lock := open('lock', 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    trained.write({"train.py": locks + SCRIPT.replace("10**6", "12").replace("0.01", "float(sys.argv[1])")})
    done = cli("ab", "--against", shlex.join([*TRAIN, "0.01"]), "--max-time", "1", "--", *TRAIN, "0.3")
    assert "each is started in turn" in done.err
    assert done.status == 1 and re.match(r"the candidate is .* times slower than the baseline", done.out), (
        done.out
    )


@pytest.mark.slow
def test_an_evaluation_before_the_training_is_not_timed_and_one_alone_is(trained, db):
    evaluates = "with torch.no_grad():\n    for _ in range(40): model(x); time.sleep(0.05)\nfor step"
    trained.commit({"train.py": SCRIPT.replace("for step", evaluates).replace("0.01", "0.2")})
    assert db.ab("HEAD", TRAIN, max_time=1).presentation.figures["base_ps"] > 0.2e12
    trained.commit({"train.py": SCRIPT.replace("for step", evaluates).partition("for step")[0]})
    assert 0.05e12 < db.ab("HEAD", TRAIN, max_time=1).presentation.figures["base_ps"] < 0.2e12


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process(trained, db, tmp_path, number):
    started = tmp_path / "started"
    notes = f"import os\nif step == 10: print(os.getpid(), file=open({str(started)!r}, 'a'))"
    trained.commit({"train.py": SCRIPT + "".join(f"    {line}\n" for line in notes.splitlines())})
    words = [
        *COMMAND,
        "ab",
        "HEAD",
        "--store",
        db.path,
        "--min-effect",
        "0",
        "--",
        sys.executable,
        "train.py",
    ]
    with subprocess.Popen(
        words, env=os.environ | {"TMPDIR": str(tmp_path / "scratch")}, preexec_fn=heed_ctrl_c
    ) as process:
        while not started.exists() or len(started.read_text().split()) < 2:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
        process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    wait_for(lambda: not any(map(is_alive, started.read_text().split())))
    assert number == signal.SIGKILL or not any((tmp_path / "scratch").glob("profdb-*"))
    assert trained.git("worktree", "list").count("\n") == 0


def heed_ctrl_c():
    """A job in a shell's background inherits that it is ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.slow
def test_a_job_of_two_ranks_is_timed_one_side_at_a_time(trained, db):
    joins = "torch.distributed.init_process_group('gloo')\nmodel = torch.nn.parallel.DistributedDataParallel(model)\n"
    script = SCRIPT.replace("for step", f"{joins}for step")
    trained.commit({"train.py": script})
    trained.write({"train.py": script.replace("0.01", "0.8")})
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    result = db.ab(
        "HEAD", [*launcher, "train.py"], max_time=1, environment=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert result.verdict == "slower" and any("one process at a time" in note for note in result.notes)


@pytest.mark.slow
@pytest.mark.parametrize(("workers", "how"), [(0, "taking turns"), (1, "one process at a time")])
def test_a_job_is_paused_unless_its_input_would_arrive_meanwhile(trained, db, workers, how):
    loader = f"DataLoader(range(10**6), num_workers={workers}, collate_fn=lambda _: time.sleep(0.1) or 0)"
    trained.commit({"train.py": SCRIPT.replace("range(10**6)", f"torch.utils.data.{loader}")})
    assert any(how in note for note in db.ab("HEAD", TRAIN, max_time=1).notes)
