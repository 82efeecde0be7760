"""The ranks of a distributed job: which are missing, and how their clocks line up."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from profdb.ingest.find.files import with_parents
from profdb.ingest.find.formats import name_pattern
from profdb.ingest.read.parts import FileResult, Part
from profdb.model import limits
from profdb.model.problems import Problem
from profdb.model.profile import PS_PER_NS, Richness, is_date
from profdb.model.tables import Row

# Short captures of one job can miss each other by as much as their machines' clocks differ.
_MOST_GAP_NS = 10 * 10**9


def missing_ranks(parts: list[Part], results: list[FileResult]) -> tuple[int, list[Problem]]:
    """By the job's size where the profiles state it, else by the files that hold nothing."""
    sized = [part for part in parts if part.world_size and part.rank is not None]
    if sized:
        first = max(sized, key=lambda part: part.world_size or 0)
        size = first.world_size or 0
        ranks = sorted({part.rank for part in parts if part.rank is not None and 0 <= part.rank < size})
        if not (missing := size - len(ranks)):
            return 0, []
        message = (
            f"is from a job of {size:,} ranks, and the run has {len(ranks):,} of them. It lacks "
            f"{'rank' if missing == 1 else 'ranks'} {_gaps(ranks, size)}, so its totals cover only the others."
        )
        return missing, [Problem(first.file.path, "warning", "missing_ranks", message)]
    captured = [part.file.path for part in parts if part.richness >= Richness.CAPTURE]
    patterns = {name_pattern(each) for path in captured for each in with_parents(path)}
    endings = {_ending(path) for path in captured} - {None}
    lost = [
        each.file.path
        for each in results
        if not each.file.size_bytes and not each.readable
        if name_pattern(each.file.path) in patterns or _ending(each.file.path) in endings
    ]
    message = "is named like the run's other profiles, so a rank is probably missing from the totals."
    return len(lost), [Problem(path, "warning", "missing_ranks", message) for path in lost]


def _ending(path: str) -> str | None:
    """Such as `trace.json`, which follows the name of a host."""
    words = path.removesuffix(".gz").rpartition("/")[2].split(".")
    return ".".join(words[-2:]) if len(words) > 2 else None


def _gaps(present: list[int], size: int) -> str:
    spans = [(low + 1, high - 1) for low, high in itertools.pairwise([-1, *present, size]) if high - low > 1]
    texts = [str(first) if first == last else f"{first} to {last}" for first, last in spans]
    return ", ".join(texts[:10]) + (", …" if len(texts) > 10 else "")


@dataclass
class _Capture:
    """What the ranks of a job recorded at one time."""

    start_ns: int
    end_ns: int
    by_host: dict[str | None, Part]

    def absorbs(self, later: "_Capture", gap_ns: int) -> bool:
        if later.start_ns > self.end_ns + gap_ns or not self.by_host.keys().isdisjoint(later.by_host):
            return False
        self.end_ns = max(self.end_ns, later.end_ns)
        self.by_host |= later.by_host
        return True


def clock_rows(parts: list[Part]) -> Iterator[Row]:
    """How much later than its capture's first rank each other rank began."""
    kinds = defaultdict(list)
    for part in parts:
        if part.clock and part.host is not None:
            kinds[part.richness, is_date(part.clock[0])].append(_Capture(*part.clock, {part.host: part}))
    # The views find an offset by host and file, so two captures that share both cannot have one.
    uses = Counter((part.host, part.file.path) for part in parts)
    for alone in kinds.values():
        overlapping = _joined(sorted(alone, key=lambda capture: capture.start_ns), 0)
        for capture in _joined(overlapping, _MOST_GAP_NS):
            for host, part in capture.by_host.items():
                offset_ps = (part.clock[0] - capture.start_ns) * PS_PER_NS if part.clock else 0
                if 0 < offset_ps < limits.SPAN_PS // 2 and uses[host, part.file.path] == 1:
                    yield {"host": host, "source": part.file.path, "offset_ps": offset_ps}


def _joined(captures: list[_Capture], gap_ns: int) -> list[_Capture]:
    joined: list[_Capture] = []
    for capture in captures:
        if not (joined and joined[-1].absorbs(capture, gap_ns)):
            joined.append(capture)
    return joined
