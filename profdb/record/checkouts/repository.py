"""Reading the user's git repository. Nothing here writes to it."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from profdb.capture.tags.context import accepted_in
from profdb.model.errors import ProfdbError
from profdb.model.text import os_cause, short_hashes

# A hook of git gets these, and they would lead every other repository's git to the hook's.
_PLACE_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(ProfdbError):
    pass


class Commit(NamedTuple):
    hash: str
    parents: list[str]
    subject: str

    @property
    def short(self) -> str:
        return short_hashes(self.hash)


def without_git_places(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _PLACE_VARIABLES}


def git(folder: Path, *words: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *words],
            cwd=folder,
            env=without_git_places(os.environ) | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise GitError(f"Cannot run git: {os_cause(error)}.") from error
    if done.returncode:
        raise GitError(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


class Repository:
    def __init__(self, folder: Path) -> None:
        self.root = Path(git(folder, "rev-parse", "--show-toplevel"))

    def commit(self, name: str) -> Commit:
        try:
            found = git(self.root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitError:
            is_shallow = git(self.root, "rev-parse", "--is-shallow-repository") == "true"
            advice = " The clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
            raise GitError(f"{name!r} is no commit of {self.root}.{advice * is_shallow}") from None
        return self._commits("--max-count=1", found)[0]

    def commits_between(self, earlier: Commit, later: Commit) -> list[Commit]:
        """Along the first parents, oldest first. `later` is the last of them, and `earlier` is none."""
        return self._commits(
            "--first-parent", "--ancestry-path", "--reverse", f"{earlier.hash}..{later.hash}"
        )

    def accepted_between(self, earlier: str, later: str) -> str | None:
        """The reasons of the `Profdb-Accept` trailers that `later` has and `earlier` has not."""
        return accepted_in(self._log("--format=%B", "--end-of-options", f"{earlier}..{later}"))

    def is_edited(self) -> bool:
        return bool(git(self.root, "status", "--porcelain", "--untracked-files=no"))

    def files(self, *options: str) -> list[str]:
        return git(self.root, "ls-files", "-z", *options).split("\0")[:-1]

    def git_path(self, name: str) -> Path:
        return self.root / git(self.root, "rev-parse", "--git-path", name)

    def _commits(self, *selection: str) -> list[Commit]:
        rows = (
            row.split("\n", 2)
            for row in self._log("-z", "--format=%H%n%P%n%s", *selection).split("\0")
            if row
        )
        return [Commit(own, parents.split(), subject) for own, parents, subject in rows]

    def _log(self, *words: str) -> str:
        return git(self.root, "log", "--no-show-signature", *words, "--")
