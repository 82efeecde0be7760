"""What the stack of an allocation or a free says about it."""

import re
from typing import Any, NamedTuple

from profdb.model.purposes import GRADIENTS, WEIGHTS

_LIBRARY = re.compile(r"(site|dist)-packages|torchinductor|[/\\]torch[/\\]|[/\\]lib[/\\]python\d|^<")
_OPTIMIZER_FILE = re.compile(r"torch[/\\]optim[/\\]")
_MODULE_FILE = re.compile(r"torch[/\\]nn[/\\]modules[/\\]")
_BACKWARD = ("backward", "_engine_run_backward")


class Origin(NamedTuple):
    # The innermost line of the user's own code, else the innermost line of Python.
    source_line: str | None = None
    phase: str | None = None
    purpose: str | None = None


def origin_of(frames: list[dict[str, Any]]) -> Origin:
    """The innermost frame comes first."""
    python = [frame for frame in frames if frame["filename"].endswith(".py")]
    if not python:
        # Autograd runs in threads of its own, which have no Python stack.
        return Origin(phase="backward" if frames else None)
    own = next((each for each in python if not _LIBRARY.search(each["filename"])), python[0])
    line = f"{own['filename']}:{int(own['line'])}"
    names = {frame.get("name") for frame in python}
    in_modules = {frame.get("name") for frame in python if _MODULE_FILE.search(frame["filename"])}
    if not names.isdisjoint(_BACKWARD) or any("autograd::Engine" in each.get("name", "") for each in frames):
        return Origin(line, "backward")
    if "zero_grad" in names:
        return Origin(line, "optimizer", GRADIENTS)
    if "_call_impl" in in_modules or "forward" in names:
        return Origin(line, "forward")
    if any(_OPTIMIZER_FILE.search(frame["filename"]) for frame in python):
        return Origin(line, "optimizer")
    return Origin(line, purpose=WEIGHTS if in_modules & {"_apply", "__init__"} else None)
