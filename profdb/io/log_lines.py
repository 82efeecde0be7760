"""Reports printed into a log, where a logger or launcher puts its own prefix on every line."""

import re

from profdb.model.ranks import rank_named

COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
# As srun, torchrun and mpirun tag their processes' output.
_LAUNCHER = re.compile(r" {0,6}(\d{1,6}): |\[default(\d{1,6})]:|\[\d+,(\d{1,6})]<std")


def prefix_pattern(prefix: str) -> re.Pattern[str]:
    """Matches this prefix with other digits, such as a later time. A blank line may lack its last space."""
    general = re.sub(r"(?:\\ )*\d+", r" *\\d+", re.escape(prefix.removesuffix(" ")))
    return re.compile(general + (" ?" if prefix.endswith(" ") else ""))


def without(prefix: re.Pattern[str], line: str) -> str:
    """A logger puts its prefix only on the first line of a message."""
    return line[found.end() :] if (found := prefix.match(line)) else line


def printing_rank(line: str) -> int | None:
    """The rank that a launcher or logger names at the start of a line."""
    found = _LAUNCHER.match(line)
    return int(found[found.lastindex or 0]) if found else rank_named(line[:80])
