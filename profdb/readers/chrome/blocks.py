"""A trace's text in blocks that seem to end between two events, so that each can be parsed by itself."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from profdb.io.source import Source
from profdb.readers.chrome.batches import Batch, parse
from profdb.readers.chrome.events import BETWEEN

# Processes take time to start, and their work must be copied. Two pay from half of this, and four from a quarter.
_PROCESSES_PAY_FROM_BYTES = 10**9
# More than these wait for the one thread that unpacks the file.
_MOST_PROCESSES = 4
_SEARCHED_TAIL = 2**14


class Block(NamedTuple):
    text: str
    # Another process's `parse` of it. That holds only if the block does start between two events.
    parsing: Future[Batch | None] | None = None


def blocks_of(source: Source) -> Generator[Block, None, None]:
    texts = _cut_between_events(source.text_blocks())
    if not source.is_small:
        texts = _read_ahead(texts)
    count = min(source.workers.most, _MOST_PROCESSES) if source.workers else 0
    if not source.workers or source.likely_unpacked_bytes * count < _PROCESSES_PAY_FROM_BYTES:
        yield from map(Block, texts)
        return
    with source.workers.start(count) as processes:
        ahead: deque[Block] = deque()
        for text in texts:
            ahead.append(Block(text, processes.submit(parse, text)))
            if len(ahead) > 2 * count:
                yield ahead.popleft()
        yield from ahead


def _cut_between_events(texts: Iterator[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        ends = [found.end() for found in BETWEEN.finditer(text, max(len(text) - _SEARCHED_TAIL, 0))]
        end = ends[-1] if ends else len(text)
        yield rest + text[:end]
        rest = text[end:]
    if rest:
        yield rest


def _read_ahead(texts: Iterator[str]) -> Iterator[str]:
    """Unpacking needs no interpreter lock, so the next block is read while this one is parsed."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, texts, None)
        while (text := coming.result()) is not None:
            coming = thread.submit(next, texts, None)
            yield text
