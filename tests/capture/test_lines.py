"""The lines of the user's code, and the windows after the first."""

import subprocess
import zlib
from collections import Counter
from itertools import pairwise

import pytest

from tests.builders import save
from tests.capture.conftest import PYTHON, SCRIPTS, Captured
from tests.conftest import command

CASES = "line_cases.py"
LINES_OF_OP = """select function_name, line_text, sum(occurrences) from op_metrics
    left join source_lines using (run, source_line) where op = $op group by all"""


def test_each_op_has_the_innermost_line_of_the_users_code(case, db, rows):
    db.ingest(case("lines").folder, jobs=1)
    expected = {
        "exp": ("batches", "yield X.exp()"),
        "sqrt": ("lines", "model(next(data).sqrt()).sum().backward()"),
        "addmm": ("Block.forward", "hidden = super().forward(x)"),
        "tanh": ("Block.bent", "return x.tanh()"),
        "sigmoid": ("lines", "X.sigmoid()"),
        "clamp": ("lines", "nn.utils.clip_grad_norm_(model.parameters(), 1.0)"),
        "log": ("lines", "X.log()"),
        "erf": ("lines", "(squash,) = [lambda x: x.erf()]"),
    }
    for op, line in expected.items():
        assert [row[:2] for row in rows(LINES_OF_OP, op=f"aten::{op}")] == [line], op
    assert rows(LINES_OF_OP, op="aten::cos") == [("Block.forward", "return self.bent(hidden).cos()", 5)]
    assert rows(LINES_OF_OP, op="aten::tanh_backward") == [("Block.bent", "return x.tanh()", 5)]


def test_what_a_checkpoint_repeats_has_its_forward_line(case, db, rows):
    db.ingest(case("checkpoints").folder, jobs=1)
    assert rows(LINES_OF_OP, op="aten::tanh") == [("Block.bent", "return x.tanh()", 20)]
    assert rows(LINES_OF_OP, op="aten::sin") == [("Block.forward", "return self.bent(hidden).cos()", 10)]


def test_a_tight_loop_keeps_its_time_and_leaves_few_stamps(case):
    stamps, spent = case("lines").stamps(), Counter()
    for (start, line), (end, _) in pairwise(stamps):
        spent[line["text"]] += end - start
    loop = ("for number in range(20_000):", "total += doubled(number)", "total -= 1", "return 2 * number")
    # It runs 400,000 lines, and all else has a few small ops.
    assert len(stamps) < 100_000 and sum(map(spent.get, loop)) > 10 * spent["total = 0"] + spent["X.log()"]
    assert stamps[-1] == (case("lines")["step_edges_ns"][-1], None)


def test_a_thread_has_its_own_lines(case):
    captured = case("lines")
    loaders = [each for each in captured["threads"] if each["name"] == "loader"]
    assert len(loaders) == 5
    assert all(
        "time.sleep(0.002)" in {line["text"] for _, line in captured.stamps(each) if line} for each in loaders
    )


def test_lines_have_their_files_digests_and_no_secrets(case):
    captured = case("lines")
    (file,), source = captured["files"], (SCRIPTS / CASES).read_text().split("\n")
    assert (file["path"], file["file"].rpartition("/")[2]) == (str(SCRIPTS / CASES), CASES)
    assert len(file["digests"]) == 8 * len(source)
    for line in captured["lines"]:
        assert file["digests"][8 * line["number"] - 8 :][:8] == f"{zlib.crc32(line['text'].encode()):08x}"
        assert line["text"] == source[line["number"] - 1].strip() or line["text"].startswith("login =")
    (login,) = (line["text"] for line in captured["lines"] if line["text"].startswith("login ="))
    assert "hunter2" not in login and "Zq8x" not in login


def test_debuggers_keep_their_place_and_nothing_stays_behind(case):
    assert case("under_a_debugger").result == [9, True]
    assert bool(case("under_a_debugger")["threads"]) != ("No lines of code" in case("under_a_debugger").said)
    assert case("debugger_comes_in_the_window").result is True
    assert case("lines").result == [2, True] and case("frees_what_the_script_frees").result is True


def test_later_windows_keep_the_jobs_numbers_and_are_bounded(case, db, rows):
    captured = case("every")
    assert [(each["reason"], each.steps) for each in captured.later] == [
        ("every", [10, 11]),
        ("every", [20, 21]),
    ]
    assert all(each["threads"] for each in captured.later) and "--max-windows allows 2" in captured.said
    assert [step for step, _, profiler_on in captured.logged if profiler_on][-6:] == [9, 10, 11, 19, 20, 21]
    (outcome,) = db.ingest(captured.folder, jobs=1)
    assert outcome.problems == [] and rows("select steps from runs") == [(2,)]
    assert rows("select list(step order by step) from steps") == [([3, 4, 10, 11, 20, 21],)]
    assert rows("select count(*) from job_steps") == [(44,)]


def test_touching_a_file_asks_for_a_window(case):
    assert [(each["reason"], each.steps) for each in case("touched").later] == [("file", [12, 13])]


@pytest.mark.slow
def test_files_are_named_from_the_repository_and_the_commit_has_its_subject(db, tmp_path):
    script = (SCRIPTS / "small.py").read_text().replace("import os", "import os\nimport edited")
    save(tmp_path / "repo/src/edited.py", "def touch():\n    open(__file__, 'a').write('# later')\n")
    save(tmp_path / "repo/src/train.py", script.replace("loss.backward()", "loss.backward(); edited.touch()"))
    git = ["git", "-C", "repo", "-c", "user.name=tests", "-c", "user.email=tests@localhost"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Add token dropping\n\nWhy."]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    done = command(db.path, "record", "--keep", "kept", "--", PYTHON, "repo/src/train.py", 9)
    assert done.status == 0, done.err
    files = {each["file"]: each["digests"] is not None for each in Captured("kept")["files"]}
    assert files == {"src/train.py": True, "src/edited.py": False}
    assert db.runs().column("tags")[0]["git.subject"] == "Add token dropping"


@pytest.mark.slow
def test_the_compiler_makes_the_same_graphs_and_its_breaks_are_named(record, python):
    alone = subprocess.check_output([python, SCRIPTS / "graph_breaks.py"], text=True)
    assert record("graph_breaks.py", options=["--keep", "kept"], python=python).out == alone
    captured = Captured("kept")
    named = {
        captured["lines"][each["line"]]["text"]: each
        for each in captured["graph_breaks"]
        if each["line"] is not None
    }
    assert "item" in named["self.largest = hidden.max().item()"]["reason"]
    assert named["self.largest = hidden.max().item()"]["place"].endswith("graph_breaks.py:11")
    assert all(each["line"] is not None for each in captured["graph_breaks"])
