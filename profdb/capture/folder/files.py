"""The files of a capture's folder, with each rank's number in place of 0.

    profdb-context.json       The run's tags, as an object of strings.
    rank0.pt.trace.json.gz    The first window's trace. That of JAX or TensorFlow is rank0.xplane.pb.
    rank0.window.json         What that trace does not say.
    rank0.steps.csv           The time of every step of the job.
    later-windows/120/        A later window that was planned for step 120: a trace and its .window.json.

Steps are numbered from 0 over the whole job, in all of these files and in the traces' own step marks.

**The step log** has the header `step,duration_ns,profiler_on`, and gains a row as each step ends. So its last row
may be cut, and then lacks its line feed. Step 0 has no row, since it has no known start. A duration is the host's
time from the end of the step before, without the pauses in which a profiler starts, stops or writes. `profiler_on`
is 1 for a step under the profiler, which includes the one that warms it up before a window, and the steps of a
window that was not kept.

**A window's file** is written before its trace, and is one JSON object:

    format          1
    reason          "start" for the first window, or "block" if that is a plain block under `profdb.capture`.
                    "slowdown", "every", "signal" or "file" for a later one.
    step_ends_at    "update", "backward", "forward", "function" (of --step-at) or "mark" (`capture.step()`).
    first_step      The number of the first step.
    step_edges_ns   When each whole step began, and when the last one ended.
    files           [{"file", "path", "digests"}] for each file that `lines` names.
    lines           [{"file", "number", "function", "text"}], where "file" is an index of `files`.
    threads         [{"id", "name", "runs_steps", "delays_ns", "lines"}]. Empty if no lines were followed.
    graph_breaks    [{"line", "place", "reason"}] of torch.compile, since the process began.

Times are in nanoseconds since 1970, which is the profilers' clock. A PyTorch event is at `baseTimeNanoseconds` (0
if absent) + 1000 × `ts`, and an XSpace counts from the `profile_start_time` of its plane "Task Environment". Where a
trace has neither, `step_edges_ns` are the edges of its step marks, to some tens of microseconds.

A thread's `delays_ns` and `lines` are two lists of equal length, with one entry for each stamp. Stamp i is at
`step_edges_ns[0]` + the sum of `delays_ns[:i + 1]`. From then until the next stamp, the innermost line of the user's
code on that thread is `lines[i]`, an index of the window's `lines`, or -1 for none or unknown. The last stamp is
always -1, and none is later than the last edge. A tight loop of plain Python counts as one of its lines, or as the
line that called its function, and a compiled graph mostly as the first line of its function. `id` is the
system's id of the thread, which is a PyTorch event's `tid`.
`runs_steps` is true for the thread that has the step marks.

A file's `file` has slashes, and starts at the repository's root, or else at the command's working folder. `path` is
the absolute path, as in JAX's metadata. For JAX, `lines` also has each line with an operation, of each of the user's
files that the trace names. `function` is such as "Block.forward", or "<module>". `text` is stripped, has its secrets
masked, and is cut at 300 characters. `digests` joins the `line_digest` of that text for all lines of the file, in
order: a line of one run is unchanged in another if the other's file has its digest. For a file that is unreadable, or
was edited after the job began, `digests`, `function` and `text` are null.

A graph break's `line` is an index of `lines`, or null where it has no line of the user's above it. `place` is the
innermost line in any code, such as "transformers/masking_utils.py:112". `reason` is the first line of PyTorch's.
"""  # noqa: RUF002

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..messages import cause_of, say

FORMAT = 1
CONTEXT_FILE = "profdb-context.json"
LATER_WINDOWS = "later-windows"
WINDOW_SUFFIX, STEPS_SUFFIX = ".window.json", ".steps.csv"
TORCH_SUFFIX, XSPACE_SUFFIX = ".pt.trace.json.gz", ".xplane.pb"
# Touching this file asks for a window.
TRIGGER_FILE = "profile-now"
NO_LINE = -1


class LoggedStep(NamedTuple):
    step: int
    duration_ns: int
    profiler_on: bool


STEPS_HEADER = ",".join(LoggedStep._fields)


class StepLog:
    """It buffers nothing, so a job that is killed loses no step, and a forked child has none to write again."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._file.write(f"{STEPS_HEADER}\n".encode())

    def add(self, step: int, duration_ns: int, profiler_on: bool) -> None:
        try:
            if not self._file.closed:
                self._file.write(b"%d,%d,%d\n" % (step, duration_ns, profiler_on))
        except OSError as error:
            say(f"The times of the steps from {step} on are not logged ({cause_of(error)}).")
            self.close()

    def close(self) -> None:
        self._file.close()


def logged_steps(path: Path) -> Iterator[LoggedStep]:
    with path.open("rb") as log:
        log.readline()
        for row in log:
            if row.endswith(b"\n"):
                step, duration_ns, profiler_on = map(int, row.split(b","))
                yield LoggedStep(step, duration_ns, bool(profiler_on))


def rank_file(folder: Path, rank: int, suffix: str) -> Path:
    return folder / f"rank{rank}{suffix}"


def window_file_of(trace: str) -> str | None:
    """The name of the window's file that belongs to a trace of this name, packed or not."""
    found = re.fullmatch(r"(rank\d+)\.(pt\.trace\.json|xplane\.pb)(\.gz)?", trace)
    return found[1] + WINDOW_SUFFIX if found else None


def line_digest(text: str) -> str:
    """Eight hexadecimal digits."""
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def write_whole(path: Path, content: object) -> None:
    draft = path.with_name(f".{os.urandom(8).hex()}")
    draft.write_text(json.dumps(content, separators=(",", ":")) + "\n", "utf-8")
    draft.replace(path)
