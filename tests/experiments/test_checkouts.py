"""The copies that `ab` and `bisect` run in."""

import subprocess
import sys

import pytest

from profdb.record.checkouts import checkout
from profdb.record.checkouts.imports import stray_modules
from profdb.record.checkouts.repository import Repository
from tests.builders.repository import Project
from tests.experiments.conftest import contents


def texts(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(root)): path.read_text() for path in files}


def test_each_side_has_its_own_code_and_the_untracked_files(project, tmp_path, monkeypatch):
    monkeypatch.setattr(checkout, "_COPIED_BYTES", 100)
    first = project.commit({"a.py": "1", "gone.py": "1", ".gitignore": "data/\nout/\n"})
    project.commit({"a.py": "2", "new.py": "2"})
    project.write(
        {"a.py": "3", "staged.py": "3", "data/large": "x" * 200, "out/model": "old", "local.yaml": "3"}
    )
    project.write({"__pycache__/a.pyc": "stale", "../beside/file": "here"})
    project.git("add", "staged.py")
    (project.root / "gone.py").unlink()
    before, repository = contents(project.root), Repository(project.root)
    base = checkout.check_out(repository, repository.commit("HEAD^1"), tmp_path / "base")
    new = checkout.check_out(repository, None, tmp_path / "new")
    shared = {"data/large": "x" * 200, ".gitignore": "data/\nout/\n", "out/model": "old", "local.yaml": "3"}
    assert texts(base) == shared | {"a.py": "1", "gone.py": "1"}
    assert texts(new) == shared | {"a.py": "3", "new.py": "2", "staged.py": "3"}
    assert (base / "data/large").is_symlink() and (base / "../beside/file").read_text() == "here"
    assert (Repository(base).commit("HEAD").hash, Repository(base).is_edited()) == (first, False)
    assert Repository(new).is_edited()
    (new / "out/model").write_text("overwritten")
    (new / "data/cache").write_text("new")
    assert contents(project.root) == before


def test_a_submodule_is_at_the_commit_that_each_side_pins(project, tmp_path):
    library = Project(tmp_path / "library")
    library.commit({"lib.py": "1"})
    project.git("submodule", "add", library.root, "the lib")
    project.commit({})
    library.commit({"lib.py": "2"})
    project.git("submodule", "update", "--remote")
    repository = Repository(project.root)
    for commit, text in ((repository.commit("HEAD"), "1"), (None, "2")):
        assert (
            checkout.check_out(repository, commit, tmp_path / text) / "the lib/lib.py"
        ).read_text() == text


def test_a_shallow_clone_says_how_to_get_the_parent(project, tmp_path, cli, monkeypatch):
    project.commit({"a.py": "1"})
    head = project.commit({"a.py": "2"})
    project.git("clone", "--depth=1", project.root.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    done = cli("ab", "HEAD^1", "--format", "markdown", "--", "true")
    assert (
        done.status == 2 and done.out.startswith("### There is no verdict") and "fetch-depth: 0" in done.out
    )
    root = checkout.check_out(Repository(tmp_path / "clone"), None, tmp_path / "copy")
    assert subprocess.check_output(["git", "log", "--format=%H"], cwd=root, text=True).split() == [head]


def test_the_project_is_known_wherever_it_is_imported_from(project, tmp_path):
    project.commit(
        {"src/pkg/__init__.py": "", "src/pkg/model.py": "1", "tools/json.py": "", "tools/six.py": ""}
    )
    project.write(
        {"src/pkg/model.py": "2", "../site-packages/pkg/model.py": "1", "../site-packages/six.py": ""}
    )
    repository, installed = Repository(project.root), project.root.parent / "site-packages"
    root = checkout.check_out(repository, repository.commit("HEAD"), tmp_path / "base")

    def strays(name, path):
        return [
            (each.is_other_code, str(each.search_folder))
            for each in stray_modules({name: str(path)}, root, project.root)
        ]

    assert strays("pkg.model", root / "src/pkg/model.py") == []
    assert strays("pkg.model", project.root / "src/pkg/model.py") == [(True, "src")]
    assert strays("pkg", project.root / "src/pkg/__init__.py") == [(False, "src")]
    assert strays("pkg.model", installed / "pkg/model.py") == [(False, "src")]
    assert strays("six", installed / "six.py") == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ab", "mian", "--", "true"], "'mian' is no commit"),
        (["ab", "main"], "Give a commit and the command"),
        (["ab", "main", "--max-time", "soon", "--", "true"], "no length of time"),
        (["ab", "main", "--expect", "slower", "--", "true"], "No expectation named 'slower'"),
        (["ab", "--against", "python 'a", "--", "true"], "cannot be split"),
        (["ab", "main", "--", "absent.py"], "Try `-- python absent.py`"),
        (["ab", "main", "--", sys.executable, "-c", "1 / 0"], "ZeroDivisionError"),
        (["ab", "main", "--", sys.executable, "-c", "pass"], "imported neither"),
        (["bisect", "HEAD", "HEAD^1", "--", "true"], "does not come after"),
    ],
)
def test_what_cannot_run_is_explained_and_leaves_nothing(project, cli, tmp_path, words, message):
    project.commit({"a.py": "1"})
    project.commit({"a.py": "2"})
    done = cli(*words)
    assert (done.status, message in done.err) == (2, True), done.err
    assert not any((tmp_path / "scratch").iterdir())
