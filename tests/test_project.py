"""What is generated or quoted stays current."""

import re
import shlex
import subprocess
import sys

import pytest

from tests import reference
from tests.builders import ROOT


def test_the_reference_is_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run `make docs`"


def test_the_compiled_messages_are_current(tmp_path):
    folder = ROOT / "profdb" / "readers" / "shared" / "proto"
    sources = sorted(path.name for path in folder.glob("*.proto"))
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{tmp_path}/new", *sources],
        cwd=folder,
        check=True,
    )
    assert (tmp_path / "new").read_bytes() == (folder / "compiled.binpb").read_bytes(), "run `make protos`"


@pytest.mark.slow
def test_the_tutorials_commands_on_the_samples_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data_samples").symlink_to(ROOT / "data_samples")
    tutorial = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    (tmp_path / "slowest.sql").write_text(re.search(r"```sql\n(.*?)```", tutorial, re.DOTALL)[1])
    lines = re.findall(r"^\$ profdb (.*)", tutorial.partition("## Store other profiles")[2], re.MULTILINE)
    assert len(lines) > 10
    for words in map(shlex.split, lines):
        assert cli(*words).status == (words[0] == "check"), words


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"]\(([\w./\-]+)[#)]", page.read_text("utf-8"))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []
