"""Which files are the user's own: those outside Python, installed packages, the frameworks and profdb."""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

# By their modules' names, since they may be installed from source, and write code into temporary files.
_NOT_OWN = (
    *("torch", "triton", "jax", "jaxlib", "tensorflow", "keras"),
    *("profdb", __name__.partition(".")[0]),
)
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_PYTHON_FOLDERS = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts"))


def is_own(path: str, module: object) -> bool:
    package = str(module).partition(".")[0]
    return not (
        package in _NOT_OWN
        or package.startswith("__autograph_generated_file")
        or path.startswith(("<", *_PYTHON_FOLDERS))
        or _PACKAGE_FOLDERS.intersection(Path(path).parts)
    )


def own_modules() -> list[str]:
    """The paths of those that are imported."""
    # A lazy module would load itself on any ordinary look.
    names = (
        object.__getattribute__(module, "__dict__")
        for module in list(sys.modules.values())
        if issubclass(type(module), ModuleType)
    )
    places = ((each.get("__file__"), each.get("__name__")) for each in names)
    return [path for path, name in places if isinstance(path, str) and is_own(path, name)]
