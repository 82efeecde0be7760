"""Pairing the lines of code of two recordings. Lines move between commits, so their numbers say nothing."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from typing import NamedTuple

from profdb.query.session import Session

NEW, EDITED, REMOVED, SAME = "new", "edited", "removed", "same"
# Keeps a line that only the baseline ran apart from the candidate's line of that number.
_OF_BASELINE = " (baseline)"
_LINES = "select run, source_line, file, line, function_name, line_text from source_lines order by all"
_FILES = (
    "select run, file, min(line_digests) from stored.source_files where line_digests is not null group by all"
)
_DIGEST_LENGTH = 8


class Line(NamedTuple):
    source_line: str
    file: str | None = None
    number: int = 0
    function: str | None = None
    text: str | None = None
    # What became of it between the runs; None where one of them does not have its file.
    change: str | None = None
    key: str = ""


class _FileDiff(NamedTuple):
    """By the old numbers, the new ones."""

    kept: dict[int, int]
    edited: dict[int, int]
    # Lines whose text is not on the other side, whether or not they ran.
    removed: set[int]
    added: set[int]


class LinePairs:
    """A line's key is its `source_line` in the candidate, or else a name that no line there has."""

    def __init__(self, session: Session, base: str, new: str) -> None:
        self._lines: dict[str, Line] = {}
        self._keys: dict[str, str] = {}
        recorded = [run for run in {base, new} if "source_lines" in session.records[run].files]
        if not recorded:
            return
        session = session.narrowed(recorded)
        rows = session.rows(_LINES)
        olds, news = ([Line(*row[1:]) for row in rows if row[0] == run] for run in (base, new))
        digests = {(run, file): each for run, file, each in session.rows(_FILES)}
        self._diffs = {
            file: _diff(digests[base, file], digests[new, file])
            for run, file in digests
            if run == base and (new, file) in digests
        }
        self._pair(olds, news)

    def __bool__(self) -> bool:
        return bool(self._lines)

    def key(self, base_line: str) -> str:
        return self._keys.get(base_line, base_line)

    def line(self, key: str) -> Line:
        return self._lines.get(key, Line(key))._replace(key=key)

    def _pair(self, olds: list[Line], news: list[Line]) -> None:
        def aligned(line: Line, is_edited: bool = False) -> int | None:
            diff = self._diffs.get(line.file or "")
            return (diff.edited if is_edited else diff.kept).get(line.number) if diff else None

        def match(
            old_key: Callable[[Line], Hashable], new_key: Callable[[Line], Hashable], change: str
        ) -> None:
            waiting = defaultdict(list)
            for line in sorted(news, key=lambda line: -line.number):
                if line.source_line not in self._lines:
                    waiting[new_key(line)].append(line)
            for old in sorted(olds, key=lambda line: line.number):
                if old.source_line not in self._keys and waiting[key := old_key(old)]:
                    partner = waiting[key].pop()
                    self._keys[old.source_line] = partner.source_line
                    is_known = old.text is not None and partner.text is not None
                    self._lines[partner.source_line] = partner._replace(change=change if is_known else None)

        def place(line: Line) -> Hashable:
            return line.file, line.number

        def wording(line: Line) -> Hashable:
            return line.file, line.function, line.text or line.number

        def wording_in_any_file(line: Line) -> Hashable:
            return (line.function, line.text) if line.text else line

        # Where a function has the same text twice, only the lines around each tell them apart.
        match(lambda old: (old.file, aligned(old)), place, SAME)
        match(wording, wording, SAME)
        match(wording_in_any_file, wording_in_any_file, SAME)
        match(lambda old: (old.file, aligned(old, is_edited=True)), place, EDITED)
        for line in news:
            self._lines.setdefault(line.source_line, line._replace(change=self._change(line, NEW)))
        for line in olds:
            if line.source_line not in self._keys:
                key = self._keys[line.source_line] = line.source_line + _OF_BASELINE
                self._lines[key] = line._replace(change=self._change(line, REMOVED))

    def _change(self, line: Line, change: str) -> str | None:
        """Of a line that only one side ran. The other may well have it, behind a flag."""
        if (diff := self._diffs.get(line.file or "")) is None:
            return None
        return change if line.number in (diff.added if change == NEW else diff.removed) else SAME


def _diff(old_digests: str, new_digests: str) -> _FileDiff:
    old, new = (
        [digests[at : at + _DIGEST_LENGTH] for at in range(0, len(digests), _DIGEST_LENGTH)]
        for digests in (old_digests, new_digests)
    )
    diff = _FileDiff({}, {}, set(), set())
    for verb, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        olds, news = range(old_start + 1, old_end + 1), range(new_start + 1, new_end + 1)
        if verb == "equal":
            diff.kept.update(zip(olds, news, strict=True))
            continue
        diff.removed.update(olds)
        diff.added.update(news)
        if len(olds) == len(news):
            diff.edited.update(zip(olds, news, strict=True))
    return diff
