"""Reports printed into a log, where a logger or launcher puts its own prefix on every line."""

import re

COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")


def prefix_pattern(prefix: str) -> re.Pattern[str]:
    """Matches this prefix with other digits, such as a later time. A blank line may lack its last space."""
    general = re.sub(r"(?:\\ )*\d+", r" *\\d+", re.escape(prefix.removesuffix(" ")))
    return re.compile(general + (" ?" if prefix.endswith(" ") else ""))
