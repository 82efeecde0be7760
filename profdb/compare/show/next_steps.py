"""The commands that look further into a regression."""

import shlex
from fnmatch import fnmatchcase

from profdb.compare.causes.cause import MEMORY, Cause
from profdb.compare.comparison import Comparison


def next_commands(comparison: Comparison, cause: Cause) -> list[str]:
    run, base = comparison.new_runs[-1], comparison.base_runs[-1]
    is_layer = any(fnmatchcase(f"{call.layer}/", f"{cause.name}/*") for call, _ in cause.shares)
    by = "shape" if cause.edits and comparison.base.has_shapes else "layer" if is_layer else "op"
    commands = [
        ["report", "memory-peak", "--run", run] if cause.kind == MEMORY else ["diff", base, run, "--by", by],
        ["trend", "--layer" if is_layer else "--op", cause.name],
        ["accept", run, "--why", "it is intended"],
    ]
    return [shlex.join(["profdb", *words]) for words in commands]
