"""The tags that say what was run: code, command, libraries and device."""

from __future__ import annotations

import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..messages import cause_of, reported, say_once
from ..plan import Plan
from ..secrets.masking import MASK, masked, masked_command
from . import trackers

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
# The tag with the reason that the commit gives for an intended change.
ACCEPT_TAG = "git.accept"
# Anywhere in a message, since a squashed merge moves the trailers of its commits.
_ACCEPT_TRAILER = re.compile(r"^Profdb-Accept:[ \t]*(\S.*)", re.MULTILINE | re.IGNORECASE)
# A command can list thousands of files, and every command reads all runs' tags.
_COMMAND_CHARACTERS = 4000


def with_launch_context(
    plan: Plan, command: Sequence[str], tags: Mapping[str, object], cwd: Path = Path()
) -> Plan:
    """The repository is that of the command's script, else that of the working folder."""
    scripts = (cwd / word for word in command if word.endswith((".py", ".sh")))
    folders = dict.fromkeys([next((each.parent for each in scripts if os.path.isfile(each)), cwd), cwd])  # noqa: PTH113
    root = next(filter(None, (_git(folder, "rev-parse", "--show-toplevel") for folder in folders)), None)
    state = _git_state(Path(root)) if root else {}
    context = _without_secrets(state | tag_texts(tags))
    context.setdefault("command", command_tag(command))
    return plan._replace(context=context, roots=(*filter(None, [root]), os.fspath(cwd.absolute())))


def command_tag(command: Sequence[str]) -> str:
    return _shortened(masked_command(command))


def accepted_in(messages: str) -> str | None:
    """The reasons that these commit messages give for an intended change."""
    return "; ".join(dict.fromkeys(why.strip() for why in _ACCEPT_TRAILER.findall(messages))) or None


def training_context(device_context: Callable[[], dict[str, Any]]) -> dict[str, str]:
    tags: dict[str, Any] = {"version.python": platform.python_version(), "device": _processor()}
    versions = {name: partial(_version, name) for name in LIBRARIES}
    questions: dict[str, Callable[[], dict[str, Any]]] = {
        **trackers.ALL,
        **versions,
        "the device": device_context,
    }
    for source, ask in questions.items():
        # These are other people's objects, and a missing tag is no reason to lose a profile.
        with reported(f"The run has no tags from {source}"):
            tags |= tag_texts(ask())
    return _without_secrets(tag_texts(tags))


def tag_texts(values: Mapping[Any, Any], prefix: str = "") -> dict[str, str]:
    tags: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            tags |= tag_texts(value, f"{prefix}{key}.")
        elif value is not None and not isinstance(value, (list, tuple)):
            tags[f"{prefix}{key}"] = str(value).lower() if isinstance(value, bool) else str(value)
    return tags


def _without_secrets(tags: dict[str, str]) -> dict[str, str]:
    kept = {key: masked(value, key) for key, value in tags.items()}
    return {key: value for key, value in kept.items() if value != MASK}


def _shortened(command: str) -> str:
    if len(command) <= _COMMAND_CHARACTERS:
        return command
    start = command[:_COMMAND_CHARACTERS].rpartition(" ")[0]
    return f"{start} … ({len(command[len(start) :].split()):,} more words)"


def _git(folder: Path, *words: str) -> str:
    """Empty outside a repository, and where there is no git."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *words],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=False,
            env={**os.environ, "LC_ALL": "C"},
        )
    except FileNotFoundError:
        return ""
    except (OSError, subprocess.SubprocessError) as error:
        say_once(f"The run may lack its commit, since git failed ({cause_of(error)}).")
        return ""
    complaint = done.stderr.decode(errors="replace").partition("\n")[0]
    if done.returncode and "not a git repository" not in complaint:
        say_once(f"The run may lack its commit, since git failed ({masked(complaint)}).")
    return "" if done.returncode else done.stdout.decode(errors="replace").removesuffix("\n")


def _git_state(folder: Path) -> dict[str, str]:
    # A file that git does not track, such as the run's own output, does not make the code dirty.
    status = _git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
    stated = dict(
        re.findall(r"^# branch\.(oid|head) (?!\((?:initial|detached)\)$)(.+)", status, re.MULTILINE)
    )
    if "oid" not in stated:
        return {}
    in_ci = (os.environ.get(name) for commit, name in _CI_BRANCHES if os.environ.get(commit) == stated["oid"])
    # A merge speaks for the commits that it brings.
    brought = ["--ignore-missing", "--max-count=1000", "HEAD", "^HEAD^1"]
    return tag_texts(
        {
            ACCEPT_TAG: accepted_in(
                _git(folder, "log", "--no-show-signature", "--format=%B", *brought, "--")
            ),
            "git.commit": stated["oid"],
            "git.subject": _git(folder, "log", "-1", "--no-show-signature", "--format=%s") or None,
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
