"""Which files are the user's own: those outside Python, installed packages, the frameworks and profdb."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from types import ModuleType

# By their modules' names, since they may be installed from source, and write code into temporary files.
_NOT_OWN = (
    *("torch", "triton", "jax", "jaxlib", "tensorflow", "keras"),
    *("profdb", __name__.partition(".")[0]),
)
_PACKAGE_FOLDER = re.compile(r"[/\\](site|dist)-packages[/\\]|/lib/python3[.\d]*/")
_PYTHON_FOLDERS = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts"))


def is_own(path: str, module: object) -> bool:
    package = str(module).partition(".")[0]
    return not (
        package in _NOT_OWN
        or package.startswith("__autograph_generated_file")
        or path.startswith(("<", *_PYTHON_FOLDERS))
        or is_installed(path)
    )


def is_installed(path: str) -> bool:
    """By the path alone, which may be of another machine."""
    return _PACKAGE_FOLDER.search(path) is not None


def own_modules() -> list[str]:
    """The paths of those that are imported."""
    return [path for name, path in imported_modules() if is_own(path, name)]


def imported_modules() -> list[tuple[str, str]]:
    """The name and path of each."""
    # A lazy module would load itself on any ordinary look.
    names = (
        object.__getattribute__(module, "__dict__")
        for module in list(sys.modules.values())
        if issubclass(type(module), ModuleType)
    )
    places = ((each.get("__file__"), each.get("__name__")) for each in names)
    return [(str(name), path) for path, name in places if isinstance(path, str)]
