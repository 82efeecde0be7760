"""`profdb bisect` on real PyTorch scripts."""

import json

import pytest

from profdb import ProfdbError
from tests.experiments.conftest import MODEL, MORE_WORK, SCRIPT, TRAIN


def history(project, changes, length):
    """The commits' hashes, from the one that is there."""
    first = project.git("rev-parse", "HEAD")
    later = (
        project.commit({"notes.txt": str(at), **changes.get(at, {})}, f"Change {at}")
        for at in range(1, length + 1)
    )
    return [first, *later]


@pytest.mark.slow
def test_the_planted_commit_is_found_among_sixteen(trained, cli, db):
    changes = {8: {"train.py": "1 / 0"}, 9: {"train.py": SCRIPT}, 11: {"model.py": MORE_WORK}}
    commits = history(trained, changes, 16)
    found = json.loads(cli("bisect", commits[0], "main", "-f", "object", "--", *TRAIN).out)
    assert (found["status"], found["verdict"], found.get("candidates")) == (0, "slower", [commits[11]]), found
    assert (found["subject"], found["skipped"]) == ("Change 11", [commits[8]])
    assert found["rows"][0]["source_line"] == "model.py:11" and found["recordings"] == len(db.runs()) <= 6
    again = cli("bisect", commits[0], "main", "--", *TRAIN)
    assert again.out.startswith(
        f"The first slower commit is {commits[11][:7]} (Change 11).\n{commits[11][:7]} is "
    )
    assert "Profiling" not in again.err and "torch.tanh" in again.out


@pytest.mark.slow
def test_a_commit_that_does_not_run_just_before_leaves_two_candidates(trained, db):
    commits = history(trained, {1: {"model.py": "def"}, 2: {"model.py": MORE_WORK}}, 2)
    found = db.bisect(commits[0], commits[2], TRAIN)
    assert found.candidates == commits[1:] and "do not run" in found.notes[0]


@pytest.mark.slow
def test_the_same_work_made_slower_is_found_by_timing(trained, db):
    commits = history(trained, {2: {"train.py": SCRIPT.replace("0.01", "0.04")}}, 4)
    found = db.bisect(commits[0], commits[4], TRAIN, max_time=30)
    assert (found.commit, found.verdict, found.column("source_line")) == (
        commits[2],
        "slower",
        ["train.py:9"],
    )


@pytest.mark.slow
def test_without_a_slowdown_no_commit_is_blamed(trained, db):
    commits = history(trained, {1: {"model.py": f"# A comment.\n{MODEL}"}}, 2)
    with pytest.raises(ProfdbError, match="no slowdown to look for"):
        db.bisect(commits[0], commits[2], TRAIN, max_time=1)
