"""Counting each capture of a run once, and each process by itself."""

from pathlib import Path

from profdb.ingest.combine import merge
from profdb.ingest.combine.merged_traces import merged_copies, without_merged_copies
from profdb.ingest.combine.namesakes import namesakes, with_own_hosts
from profdb.ingest.combine.repeated_history import may_repeat_history, without_repeated_history
from profdb.ingest.read.parts import Part
from profdb.model.problems import Problem


def counted_once(parts: list[Part], staging: Path) -> tuple[list[Part], list[Problem]]:
    parts, merged = without_merged_copies(parts)
    parts, repeated = without_repeated_history(parts, staging)
    parts, copied = merge.merge(parts)
    parts, renamed = with_own_hosts(parts, staging)
    return parts, [*merged, *repeated, *copied, *renamed]


def has_rivals(parts: list[Part]) -> bool:
    """Whether one part may change what another counts for. That needs none of their rows."""
    return bool(
        merged_copies(parts) or may_repeat_history(parts) or namesakes(parts) or merge.has_copies(parts)
    )
