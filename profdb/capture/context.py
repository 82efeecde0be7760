"""The tags that say what was run: code, command, libraries and device."""

from __future__ import annotations

import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import trackers

if TYPE_CHECKING:
    from .profiler import Profiler

LIBRARIES = (
    *("torch", "torchvision", "torchao", "triton", "flash_attn", "xformers", "transformer_engine"),
    *("deepspeed", "bitsandbytes", "liger_kernel"),
    *("transformers", "diffusers", "accelerate", "peft", "trl", "timm", "lightning", "pytorch_lightning"),
    *("jax", "jaxlib", "flax", "optax", "equinox", "tensorflow", "keras", "numpy"),
)
# CI checks a commit out without its branch. The variables that hold the commit, and the branch.
_CI_BRANCHES = (
    ("GITHUB_SHA", "GITHUB_HEAD_REF"),
    ("GITHUB_SHA", "GITHUB_REF_NAME"),
    ("CI_COMMIT_SHA", "CI_COMMIT_REF_NAME"),
)
_GIT_SECONDS = 20


def launch_context(command: Sequence[str]) -> dict[str, str]:
    """The repository is that of the command's script, else that of the working folder."""
    scripts = [word for word in command if word.endswith((".py", ".sh")) and os.path.isfile(word)]  # noqa: PTH113
    state = (scripts and _git_state(Path(scripts[0]).parent)) or _git_state(Path())
    return state | {"command": shlex.join(command)}


def training_context(profiler: Profiler) -> dict[str, str]:
    tags: dict[str, Any] = {"version.python": platform.python_version(), "device": _processor()}
    questions: list[Callable[[], dict[str, Any]]] = [partial(_version, name) for name in LIBRARIES]
    for ask in (*trackers.ALL, *questions, profiler.context):
        # These are other people's objects, and a missing tag is no reason to lose a profile.
        with suppress(Exception):
            tags |= tag_texts(ask())
    return tag_texts(tags)


def tag_texts(values: Mapping[Any, Any], prefix: str = "") -> dict[str, str]:
    tags: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            tags |= tag_texts(value, f"{prefix}{key}.")
        elif value is not None and not isinstance(value, (list, tuple)):
            tags[f"{prefix}{key}"] = str(value).lower() if isinstance(value, bool) else str(value)
    return tags


def _git_state(folder: Path) -> dict[str, str]:
    # A file that git does not track, such as the run's own output, does not make the code dirty.
    words = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        status = subprocess.run(
            words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.SubprocessError):
        return {}
    stated = dict(
        re.findall(r"^# branch\.(oid|head) (?!\((?:initial|detached)\)$)(.+)", status, re.MULTILINE)
    )
    if "oid" not in stated:
        return {}
    in_ci = (os.environ.get(name) for commit, name in _CI_BRANCHES if os.environ.get(commit) == stated["oid"])
    return tag_texts(
        {
            "git.commit": stated["oid"],
            "git.branch": stated.get("head") or next(filter(None, in_ci), None),
            "git.dirty": re.search(r"^[^#]", status.rstrip(), re.MULTILINE) is not None,
        }
    )


def _version(name: str) -> dict[str, Any]:
    return {f"version.{name}": getattr(sys.modules.get(name), "__version__", None)}


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(
            r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8"), re.MULTILINE
        ):
            return found[1]
    return platform.machine()
