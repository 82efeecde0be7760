"""The workflows of `docs/ci.md`. Their shell steps run here, and their actions do not."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import profdb
from tests.builders import ROOT
from tests.conftest import missing
from tests.experiments.conftest import MORE_WORK

pytestmark = pytest.mark.slow
PULL_REQUEST, HISTORY = re.findall(
    r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text("utf-8"), re.DOTALL
)


@pytest.fixture
def run(trained, tmp_path):
    """Gives the first failing status. `pip` and `gh` only note how they were called."""
    (tools := tmp_path / "tools").mkdir()
    for name in ("pip", "gh"):
        (tools / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "{tmp_path}/calls"\n')
        (tools / name).chmod(0o755)

    def run(workflow):
        (job,) = yaml.safe_load(workflow)["jobs"].values()
        variables = os.environ | job["env"] | {"GITHUB_SHA": trained.git("rev-parse", "HEAD"), "NUMBER": "7"}
        variables |= {
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
            "PROFDB_STORE": str(tmp_path / "store"),
        }
        variables["PATH"] = f"{tools}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        status = 0
        for step in job["steps"]:
            if "run" in step and (not status or "cancelled()" in step.get("if", "")):
                done = subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=variables)
                status = status or done.returncode
        return status

    return run


@pytest.mark.parametrize("workflow", [PULL_REQUEST, HISTORY], ids=["pull request", "history"])
def test_actionlint_passes(workflow):
    if not shutil.which("actionlint"):
        missing("needs actionlint, which `make test-slow` installs")
    done = subprocess.run(["actionlint", "-"], input=workflow, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_a_pull_request_is_held_against_the_parent_of_its_merge(trained, run, tmp_path):
    trained.git("switch", "--create", "wider")
    trained.commit({"model.py": MORE_WORK})
    trained.git("switch", "main")
    parent = trained.commit({"notes.txt": "Main has moved on."})
    trained.git("switch", "--detach")
    trained.git("merge", "--no-ff", "wider")
    assert run(PULL_REQUEST) == 1
    comment = (tmp_path / "summary.md").read_text()
    assert f"than {parent[:7]}" in comment.splitlines()[0] and not re.search("[0-9a-f]{40}", comment)
    assert "| model.py:11 `for _ in range(8): y = torch.tanh(y @ self.up.weight)` |" in comment
    assert (trained.root / "profile.html").stat().st_size and "gh pr comment 7" in (
        tmp_path / "calls"
    ).read_text()


def test_the_history_starts_from_an_empty_store_and_heeds_a_trailer(trained, run, tmp_path):
    assert run(HISTORY) == 0 and "no baseline yet" in (tmp_path / "summary.md").read_text()
    trained.commit({"model.py": MORE_WORK}, "Mix more\n\nProfdb-Accept: a better loss")
    assert run(HISTORY) == 0
    trained.commit({"model.py": MORE_WORK.replace("range(8)", "range(24)")})
    assert run(HISTORY) == 1
    tags = "select tags['git.branch'], tags['git.accept'] from runs order by started_at"
    assert profdb.open(tmp_path / "store").query(tags).rows == [
        ("main", None),
        ("main", "a better loss"),
        ("main", None),
    ]
