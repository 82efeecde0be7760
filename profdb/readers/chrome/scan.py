"""Cutting a trace's text into batches of events, so that no file is ever whole in memory."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import Future

from profdb.io.source import Source
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.text import count
from profdb.readers.chrome.batches import Batch, batch_of, parse
from profdb.readers.chrome.blocks import Block
from profdb.readers.chrome.events import BETWEEN, Decoded, decoded, joined, next_event
from profdb.readers.chrome.repair import repairs

_ARRAY_START = re.compile(r'"traceEvents"\s*:\s*\[')
# A list of events, and not a list of whole traces.
_BARE_ARRAY_START = re.compile(r'[\s\ufeff]*\[(?=\s*[{\]])(?!\s*\{\s*"(schemaVersion|traceEvents)")')
_LAST_EVENT_END = re.compile(r"\}(?=\s*+,?\s*+\])")
# PyTorch leaves quotes unescaped, so a text ends with its line at the latest.
_TEXT_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|([{\[])|([}\]])')
# The end of a longer trace, as against the lines of a log.
_LEFT_OVER = re.compile(r'"(ph|ts|traceName|displayTimeUnit)"\s*:|\A[^{}]{0,500}\}\s*\Z')
_KEPT_OUTSIDE = 2**20
_MOST_LOST_EVENTS = 1000
_UNFINISHED = -1


class Scanner:
    def __init__(self, source: Source, blocks: Iterator[Block]) -> None:
        self._source, self._blocks = source, blocks
        self._text = ""
        # Another process's work on exactly that text.
        self._parsing: Future[Batch | None] | None = None
        self._at_end = self._in_array = self._is_bare = False
        # The text around the current trace's events.
        self.outside = ""
        # The text since the last array ended.
        self._passed = ""
        self._consumed = 0
        self._repaired: list[int] = []
        self._lost: list[int] = []
        self._read_more()
        if not self._find_array(may_be_bare=True):
            raise ReadError('is no Chrome trace: it has no "traceEvents" array. Is it cut short?')
        self.has_more = True

    def batches(self) -> Iterator[Batch]:
        """The next trace's events. `cat` puts several traces into one file."""
        self.outside, self._passed = self._passed, ""
        while self._in_array:
            is_last = self._at_end
            yield self._whole_events() or self._event_by_event()
            if not self._in_array:
                if self._ends_trace() and self._in_array:
                    return
            elif is_last:
                break
            elif len(self._text) > limits.JSON_EVENT_BYTES:
                limit = limits.JSON_EVENT_BYTES // 10**6
                raise ReadError(f"has an event longer than the limit of {limit} MB.", "too_large")
            else:
                self._read_more()
        self.has_more = False
        self._report()

    def _ends_trace(self) -> bool:
        """Go on to the next array, if there is one. A trace can have several, since keys can repeat."""
        was_bare = self._is_bare
        self._consume(1)
        self._find_array(may_be_bare=was_bare)
        end = 0 if was_bare else _object_end(self._passed)
        self.outside = _shortened(self.outside + self._passed[:end])
        self._passed = "" if end is None else self._passed[end:]
        if _LEFT_OVER.search(self._passed) and ('"ph"' in self._passed or not self._in_array):
            message = (
                "has the end of another trace after its own, which is left out. Several ranks seem to have "
                "written to this one path: put the rank into the file's name."
            )
            self._source.report("warning", "overwritten", message)
        return end is not None

    def _read_more(self) -> None:
        block = next(self._blocks, None)
        self._at_end = block is None
        text, parsing = block or Block("")
        if "\ufffd" in text:
            self._source.report("warning", "repaired", "has bytes that are not UTF-8. Each is now \ufffd.")
        self._parsing = None if self._text else parsing
        self._text += text

    def _consume(self, length: int) -> None:
        self._consumed += length
        self._text, self._parsing = self._text[length:], None

    def _find_array(self, may_be_bare: bool) -> bool:
        if len(self._text) < 100 and not self._at_end:
            self._read_more()
        start = _BARE_ARRAY_START.match(self._text) if may_be_bare else None
        self._is_bare = start is not None
        while not (start := start or _ARRAY_START.search(self._text)) and not self._at_end:
            self._pass_over(max(len(self._text) - 100, 0))
            self._read_more()
        self._pass_over(start.end() if start else len(self._text))
        self._in_array = start is not None
        return self._in_array

    def _pass_over(self, length: int) -> None:
        self._passed = _shortened(self._passed + self._text[:length])
        self._consume(length)

    def _whole_events(self) -> Batch | None:
        batch = self._parsing.result() if self._parsing else parse(self._text)
        if batch is not None:
            self._consume(len(self._text))
        return batch

    def _event_by_event(self) -> Batch:
        pieces, at = [], next_event(self._text, 0)
        while at < len(self._text) and self._text[at] != "]":
            between = BETWEEN.search(self._text, at)
            if (found := self._event_at(at, between.end() if between else None)) is None:
                break
            piece, end = found
            if piece is None:
                self._lose(at)
            else:
                pieces.append(piece)
            at = next_event(self._text, end)
        if self._text[at : at + 1] == "]":
            self._in_array = False
        self._consume(at)
        return batch_of(joined(pieces))

    def _event_at(self, at: int, likely_end: int | None) -> tuple[Decoded | None, int] | None:
        """The event, unless it is beyond repair, and where it ends. None if the text ends first."""
        text = self._text
        if likely_end and (piece := decoded(text[at:likely_end])):
            return piece, likely_end
        # A window first, since a failure costs the library time in proportion to the text.
        length = _value_length(text[at : (likely_end or len(text)) + 2**12])
        if length == _UNFINISHED:
            length = _value_length(text[at:])
        if length == _UNFINISHED:
            return None
        if length > 0 and (piece := decoded(text[at : at + length])):
            return piece, at + length
        last = _LAST_EVENT_END.search(text, at, likely_end or len(text))
        ends = [at + length] if length > 0 else [end for end in (last and last.end(), likely_end) if end]
        for end in ends:
            if piece := next(filter(None, map(decoded, repairs(text[at:end]))), None):
                self._repaired.append(self._consumed + at)
                return piece, end
        return (None, ends[-1]) if likely_end or length > 0 or (ends and self._at_end) else None

    def _lose(self, at: int) -> None:
        self._lost.append(self._consumed + at)
        if len(self._lost) > _MOST_LOST_EVENTS:
            message = f"is damaged: more than {_MOST_LOST_EVENTS:,} of its events are not JSON."
            raise ReadError(message, line=self._line_at(self._lost[0]))

    def _line_at(self, position: int) -> int:
        line = 1
        for block in self._source.text_blocks():
            line += block.count("\n", 0, position)
            if (position := position - len(block)) <= 0:
                break
        return line

    def _report(self) -> None:
        report = self._source.report
        if self._repaired:
            message = f"has invalid JSON in {count(len(self._repaired), 'event')}, now repaired."
            report("warning", "repaired", message, self._line_at(self._repaired[0]))
        if self._lost:
            message = f"has {count(len(self._lost), 'damaged event')} that could not be repaired or kept."
            report("error", "damaged", message, self._line_at(self._lost[0]))
        # The format allows a bare array to stay open.
        if self._in_array and (self._text or not self._is_bare):
            message = "is cut short. Every whole event before the cut is kept."
            report("warning", "cut", message, self._line_at(self._consumed))


def _shortened(text: str) -> str:
    return text[:_KEPT_OUTSIDE] + text[-_KEPT_OUTSIDE:] if len(text) > 2 * _KEPT_OUTSIDE else text


def _object_end(rest: str) -> int | None:
    """Where the object ends whose last members these are."""
    depth = 1
    for token in _TEXT_OR_BRACKET.finditer(rest):
        if not (depth := depth + bool(token[1]) - bool(token[2])):
            return token.end()
    return None


def _value_length(text: str) -> int:
    """The length of the JSON value that the text starts with; zero if it is invalid."""
    try:
        return json.JSONDecoder().raw_decode(text)[1]
    except json.JSONDecodeError as error:
        # The text can end inside a word, a number or an escape.
        ran_out = error.msg.startswith("Unterminated") or re.fullmatch(r"[\\\w.+\-]{0,12}", text[error.pos :])
        return _UNFINISHED if ran_out else 0
    except (ValueError, RecursionError):
        return 0
