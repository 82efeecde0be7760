"""The commands that look further into a regression. They run as printed."""

import os
import shlex
from collections.abc import Collection
from typing import NamedTuple

from profdb.compare.causes.cause import MEMORY, Cause
from profdb.compare.causes.names import RUN_WIDE
from profdb.compare.comparison import Comparison
from profdb.model.text import short_hashes
from profdb.store.store import DEFAULT_PLACE, place_of


class NextSteps(NamedTuple):
    store: str
    stored_runs: Collection[str]
    # Whether the runs are part of a history, which a trend can follow and a baseline can start in.
    has_history: bool = True

    def commands(self, comparison: Comparison, cause: Cause) -> list[str]:
        base, run = self._run(comparison.base_runs[-1]), self._run(comparison.new_runs[-1])
        calls = [call for call, _ in cause.shares]
        is_layer = any(f"{call.layer}/".startswith(f"{cause.name}/") for call in calls)
        is_op = cause.name in RUN_WIDE or any(cause.name in (call.op, call.op_type) for call in calls)
        by = "shape" if cause.edits and comparison.base.has_shapes else "layer" if is_layer else "op"
        has_lines = all(
            any(part.call.source_line for part in side.parts) for side in (comparison.base, comparison.new)
        )
        by = "line" if has_lines and by == "op" else by
        commands = [
            self._command("report", ["memory-peak"], run=run)
            if cause.kind == MEMORY
            else self._command("diff", [base, run], by=by)
        ]
        if self.has_history and (is_layer or is_op):
            commands.append(self._command("trend", [], **{"layer" if is_layer else "op": cause.name}))
        if self.has_history:
            commands.append(self._command("accept", [run], why="it is intended"))
        return commands

    def _run(self, name: str) -> str:
        """A glob stands for a name that is a commit's hash."""
        start = short_hashes(name)
        is_enough = start != name and [each for each in self.stored_runs if each.startswith(start)] == [name]
        return f"{start}*" if is_enough and start.isalnum() else name

    def _command(self, name: str, arguments: list[str], **options: str) -> str:
        # Where the variable names another store, even the default one must be named.
        usual = {DEFAULT_PLACE, os.environ.get("PROFDB_STORE") or DEFAULT_PLACE}
        is_default = all(os.fspath(place_of(place)) == self.store for place in usual)
        given = options if is_default else options | {"store": self.store}
        flags = [word for option, value in given.items() for word in (f"--{option}", value)]
        looks_like_an_option = any(each.startswith("-") for each in arguments)
        words = [*flags, "--", *arguments] if looks_like_an_option else [*arguments, *flags]
        return " ".join(["profdb", name, *map(_quoted, words)])


def _quoted(word: str) -> str:
    """A character that a terminal must not be sent is spelled out, in the quotes that a shell reads it back from."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        each
        if each.isprintable() and each not in "'\\"
        else "".join(f"\\x{byte:02x}" for byte in os.fsencode(each))
        for each in word
    )
    return f"$'{''.join(spelled)}'"
