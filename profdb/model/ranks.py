"""The ranks of a distributed job, as names tell them."""

import re

_RANK = re.compile(r"(?<![a-z])(?<!lora[-_])rank[-_ ]?(\d{1,9})", re.IGNORECASE)


def rank_named(name: str) -> int | None:
    """The last rank that a path or a process's name gives, as in `job/rank_3/trace.json`."""
    found = _RANK.findall(name)
    return int(found[-1]) if found else None


def rank_host(rank: int) -> str:
    return f"rank {rank}"
