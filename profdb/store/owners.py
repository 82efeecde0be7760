"""Whose a temporary file in a folder is, and whether that process is gone.

A lock cannot tell, since some cluster file systems keep locks within one node. So the file's name holds its
process and its node. On that node the process can be looked up, and elsewhere only the file's age tells.
"""

import hashlib
import os
import re
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

from profdb.store.backend import GRACE_SECONDS

_NAME = re.compile(r"(?P<node>[0-9a-f]+)-(?P<process>\d{1,9})-[0-9a-f]+")


def new_name() -> str:
    return f"{_this_node()}-{os.getpid()}-{uuid.uuid4().hex}"


def is_abandoned(path: Path, after_seconds: float = GRACE_SECONDS) -> bool:
    """`after_seconds` without a change counts for the file of another node."""
    owner = _NAME.fullmatch(path.stem)
    if owner is None:
        return True
    if owner["node"] == _this_node():
        return not _is_running(int(owner["process"]))
    try:
        return path.stat().st_mtime < time.time() - after_seconds
    except FileNotFoundError:
        return True


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return True


@cache
def _this_node() -> str:
    """Equal where process numbers mean the same. Containers share a kernel, and machines may share a name."""
    facts = [os.uname().nodename]
    # Only Linux has these.
    with suppress(OSError):
        facts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        facts.append(os.fspath(Path("/proc/self/ns/pid").readlink()))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
