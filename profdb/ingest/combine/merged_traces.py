"""A trace that a tool has merged from the ranks' own files counts only for the ranks whose files are absent."""

import posixpath
from collections import Counter, defaultdict

from profdb.ingest.read.parts import Part
from profdb.model.problems import Problem


def without_merged_copies(parts: list[Part]) -> tuple[list[Part], list[Problem]]:
    copies = merged_copies(parts)
    problems = {
        part.file.path: Problem(
            part.file.path,
            "info",
            "duplicate",
            f"is merged from files of this run, such as {posixpath.basename(original.file.path)}, which count once.",
        )
        for part, original in copies.items()
    }
    return [part for part in parts if part not in copies], list(problems.values())


def merged_copies(parts: list[Part]) -> dict[Part, Part]:
    """Each with a part of another file that it repeats."""
    traced = [part for part in parts if part.work]
    own = [part for part in traced if not part.is_merged]
    by_work, by_host = defaultdict(list), defaultdict(list)
    for part in own:
        by_work[part.work].append(part)
        by_host[part.host].append(part)
    parts_of_file = Counter(part.file.path for part in traced)
    copies = {}
    for part in traced:
        if not part.is_merged:
            continue
        if parts_of_file[part.file.path] == 1:
            # Its ranks could not be told apart, so any rank's own file is better.
            originals = [other for other in own if part.coincides(other)][:1]
        elif by_work[part.work]:
            originals = [by_work[part.work].pop()]
        else:
            originals = [other for other in by_host[part.host] if part.coincides(other)]
        if originals:
            copies[part] = originals[0]
    return copies | _sum_of_the_others(own)


def _sum_of_the_others(parts: list[Part]) -> dict[Part, Part]:
    """A merged trace that nothing marks as one has exactly the work of all the others together."""
    if len(parts) < 3:
        return {}
    largest = max(parts, key=lambda part: part.work or (0, 0))
    others = [part for part in parts if part.file != largest.file and largest.coincides(part)]
    total = tuple(map(sum, zip(*(part.work or (0, 0) for part in others), strict=True)))
    return {largest: others[0]} if len(others) > 1 and total == largest.work else {}
