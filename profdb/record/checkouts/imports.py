"""Whether a command ran the code of its checkout, or the same project's code from somewhere else."""

import filecmp
import sys
from pathlib import Path
from typing import NamedTuple

from profdb.record.checkouts.repository import Repository

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Where projects keep their packages.
_SOURCE_FOLDERS = ("", "src", "python", "lib")


class Stray(NamedTuple):
    """A module of the project that came from outside the checkout."""

    path: Path
    # The checkout's own file for it, from the checkout's root.
    own: Path
    is_other_code: bool
    # The folder that PYTHONPATH must name to find the checkout's own, or None for the script itself.
    search_folder: Path | None


def stray_modules(modules: dict[str, str], root: Path, working_tree: Path) -> list[Stray]:
    """`modules` has the files by their modules' names. Those with other code than the checkout's come first."""
    tracked = {Path(name) for name in Repository(root).files()} | set(
        map(Path, Repository(working_tree).files())
    )
    projects = {Path(), *(name.parent for name in tracked if name.name in _PROJECT_FILES)}
    folders = [project / source for project in sorted(projects) for source in _SOURCE_FOLDERS]
    strays = []
    for name, file in modules.items():
        path = Path(file)
        if path.is_relative_to(root) or name.partition(".")[0] in sys.stdlib_module_names:
            continue
        depth = name.count(".") + 1 + (path.stem == "__init__")
        candidates = [path.relative_to(working_tree)] if path.is_relative_to(working_tree) else []
        candidates += [folder.joinpath(*path.parts[-depth:]) for folder in folders]
        if own := next((each for each in candidates if each in tracked), None):
            is_same = (
                path.is_file() and (root / own).is_file() and filecmp.cmp(path, root / own, shallow=False)
            )
            strays.append(
                Stray(path, own, not is_same, None if name == "__main__" else Path(*own.parts[:-depth]))
            )
    return sorted(strays, key=lambda stray: (not stray.is_other_code, stray.path))
