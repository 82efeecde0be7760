"""A copy of the project in a temporary folder. It is no worktree, so even a kill leaves no trace in the repository."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from profdb.record.checkouts.repository import Commit, Repository, git

# Files that git does not track are copied up to these sizes, so that a script's output stays in the copy.
_COPIED_BYTES, _COPIED_FILES, _ALL_COPIED_BYTES = 64 * 2**20, 1000, 256 * 2**20
# Larger folders are made anew and their entries linked, up to this many in all. New files then stay in the copy.
_LINKED_ENTRIES = 1000
_SUBMODULE_MODE = "160000"
# Compiled code of the working tree must not pass for that of a commit.
_NOT_COPIED = "__pycache__"


def check_out(repository: Repository, commit: Commit | None, folder: Path) -> Path:
    """The root of a copy of this commit, or without one of the working tree."""
    root = folder / repository.root.name
    root.mkdir(parents=True)
    _share_history(repository, (commit or repository.commit("HEAD")).hash, root)
    if commit:
        _write_commit(repository, commit.hash, root, root / ".git" / "index")
    else:
        git(root, "read-tree", "HEAD")
        _copy_tracked(repository, root)
    _bring_untracked(repository, root)
    # For paths such as ../data.
    with suppress(PermissionError):
        for neighbour in repository.root.parent.iterdir():
            if neighbour.name != root.name:
                (folder / neighbour.name).symlink_to(neighbour)
    return root


def _share_history(repository: Repository, commit: str, root: Path) -> None:
    """So that the script, and the run's tags, can ask git for the commit."""
    hashing = git(repository.root, "rev-parse", "--show-object-format")
    git(root, "init", "--quiet", "--template=", f"--object-format={hashing}")
    (root / ".git/objects/info/alternates").write_bytes(os.fsencode(repository.git_path("objects")) + b"\n")
    if (shallow := repository.git_path("shallow")).exists():
        shutil.copy(shallow, root / ".git")
    (root / ".git/HEAD").write_text(f"{commit}\n")


def _write_commit(repository: Repository, commit: str, root: Path, index: Path) -> None:
    """The repository itself writes the files, since it has the filters and remotes that they may need."""
    settings = ["-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", f"--work-tree={root}"]
    read_tree = ["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]
    git(repository.root, *settings, *read_tree, GIT_INDEX_FILE=os.fspath(index))
    for entry in git(repository.root, "ls-tree", "-r", "-z", commit).split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            _, _, pinned, path = entry.split(maxsplit=3)
            if (repository.root / path / ".git").exists():
                own_index = index.with_name(f"index-{os.urandom(8).hex()}")
                _write_commit(Repository(repository.root / path), pinned, root / path, own_index)


def _copy_tracked(repository: Repository, root: Path) -> None:
    for name in dict.fromkeys(repository.files("--recurse-submodules")):
        source = repository.root / name
        if source.is_symlink() or source.is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, root / name, follow_symlinks=False)


def _bring_untracked(repository: Repository, root: Path) -> None:
    """Data, settings and built extensions. What is too large to copy is linked."""
    room, entries_left = _ALL_COPIED_BYTES, _LINKED_ENTRIES
    missing = list(_missing(repository, root))
    for source, target in missing:
        target.parent.mkdir(parents=True, exist_ok=True)
        size = _size_within(source, min(room, _COPIED_BYTES))
        entries = _entries_within(source, entries_left) if size is None else []
        room, entries_left = room - (size or 0), entries_left - len(entries)
        if entries:
            missing += [(each, target / each.name) for each in entries]
        elif size is None:
            target.symlink_to(source)
        elif source.is_dir():
            shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(_NOT_COPIED))
        else:
            shutil.copy2(source, target)


def _entries_within(folder: Path, most: int) -> list[Path]:
    """Empty if it has more, or is no plain folder, or is a Python environment, which must stay whole."""
    is_plain = folder.is_dir() and not folder.is_symlink() and os.access(folder, os.R_OK | os.X_OK)
    if not is_plain or any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
        return []
    entries = [each for each in folder.iterdir() if each.name != _NOT_COPIED]
    return sorted(entries) if len(entries) <= most else []


def _missing(repository: Repository, root: Path) -> Iterator[tuple[Path, Path]]:
    names = [Path(name) for name in repository.files("--others", "--directory")]
    for name in names:
        source, target = repository.root / name, root / name
        is_below_a_file = any((root / each).is_symlink() or (root / each).is_file() for each in name.parents)
        if name.name == _NOT_COPIED or is_below_a_file or root.is_relative_to(source):
            continue
        if not os.path.lexists(target):
            yield source, target
        elif source.is_dir() and target.is_dir():
            names += [name / each.name for each in source.iterdir()]


def _size_within(source: Path, most_bytes: int) -> int | None:
    """None if it is larger, or anything but plain files that can be read."""
    if source.is_symlink():
        return None
    paths, size = [source], 0
    for path in paths:
        if path.is_symlink():
            continue
        if not os.access(path, os.R_OK) or not (path.is_dir() or path.is_file()):
            return None
        paths += path.iterdir() if path.is_dir() else []
        size += path.stat().st_size if path.is_file() else 0
        if size > most_bytes or len(paths) > _COPIED_FILES:
            return None
    return size
