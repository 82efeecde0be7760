"""Making a PyTorch trace hold its own steps and nothing else. It can have gigabytes, so it is edited as text."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from decimal import Decimal
from mmap import mmap
from typing import Any

_ANNOTATION = re.compile(
    rb'"cat": ?"user_annotation",\s*"name": ?"(?P<name>[^\n]*?)",'
    rb'[^{}]*?"ts": ?(?P<ts>[\d.]+),\s*"dur": ?(?P<dur>[\d.]+)'
)
_CPU_MEMORY = re.compile(
    rb'"name": ?"\[memory\]",[^{}]*?"ts": ?(?P<ts>[\d.]+)[^{}]*\{(?=[^{}]*"Device Type": ?0\b)'
    rb'(?=[^{}]*"Total Allocated": ?(?P<total>-?\d+))(?=[^{}]*"Bytes": ?(?P<bytes>-?\d+))'
    rb'(?=[^{}]*"Addr": ?(?P<address>\d+))[^{}]*\}\s*\},'
)
_BLOCK_BYTES = 2**24
# What takes the place of the bytes from one offset to another.
_Edit = tuple[int, int, bytes]


def corrected(trace: bytes | mmap) -> Iterator[bytes]:
    copied = 0
    for start, end, text in sorted([*_ended_spans(trace), *_own_memory(trace)]):
        yield from _blocks(trace, copied, start)
        yield text
        copied = end
    yield from _blocks(trace, copied, len(trace))


def _ended_spans(trace: bytes | mmap) -> Iterator[_Edit]:
    """A step ends from inside the optimizer's span, which would reach into the next step.

    And the profiler ends a span that is open when it stops only after its own, much longer, work.
    """
    spans = [
        (each["name"], Decimal(each["ts"].decode()), Decimal(each["dur"].decode()), each.span("dur"))
        for each in _ANNOTATION.finditer(trace)
    ]
    ends = sorted(start + duration for name, start, duration, _ in spans if name.startswith(b"ProfilerStep#"))
    for name, start, duration, place in spans:
        step = bisect_right(ends, start)
        if step < len(ends):
            end = ends[step] if name.startswith(b"Optimizer.step#") else ends[-1]
            if start + duration > end:
                yield *place, f"{end - start:f}".encode()


def _own_memory(trace: bytes | mmap) -> Iterator[_Edit]:
    """PyTorch counts the CPU's tensors only under a profiler, and keeps that count from one profile to the next.

    So a later profile starts with all that was left of an earlier one, even if it was freed in between.
    """
    first = next(_CPU_MEMORY.finditer(trace), None)
    if not first or first["total"] == first["bytes"]:
        return
    held: dict[bytes, int] = {}
    total = 0
    for event in sorted(_CPU_MEMORY.finditer(trace), key=lambda each: float(each["ts"])):
        size = int(event["bytes"])
        if size <= 0 and event["address"] not in held:
            yield trace.rfind(b"{", 0, event.start()), event.end(), b""
            continue
        total += max(size, 0) - held.pop(event["address"], 0)
        if size > 0:
            held[event["address"]] = size
        yield *event.span("total"), b"%d" % total


def _blocks(trace: bytes | mmap, start: int, end: int) -> Iterator[bytes]:
    return (trace[at : min(at + _BLOCK_BYTES, end)] for at in range(start, end, _BLOCK_BYTES))


def cut_at(trace: str, span: str) -> Iterator[str]:
    """The trace without what follows the start of a span, so that its totals are those of whole steps."""
    opening = re.search(r'"traceEvents"\s*:\s*\[', trace)
    assert opening
    decode, gap = json.JSONDecoder(strict=False).raw_decode, re.compile(r"[\s,]*")

    def events() -> Iterator[tuple[dict[str, Any], int, int]]:
        end = opening.end()
        while (between := gap.match(trace, end)) and trace[between.end()] != "]":
            event, end = decode(trace, between.end())
            yield event, between.end(), end

    cut = min(event["ts"] for event, _, _ in events() if event.get("name") == span)
    # A kernel and its arrow go with the launch, however late they are.
    launched = {
        event.get("args", {}).get("correlation")
        for event, _, _ in events()
        if event.get("cat", "").endswith(("runtime", "driver")) and event["ts"] < cut
    } - {None}
    yield trace[: opening.end()]
    separator, end = "\n", opening.end()
    for event, start, end in events():
        launch = event.get("id") if event.get("cat") == "ac2g" else event.get("args", {}).get("correlation")
        is_early = event.get("ts", 0) < cut or launch in launched
        # The category `Trace` is the profiler's own span, which covers the part that goes.
        if event.get("ph") == "M" or (is_early and event.get("cat") != "Trace"):
            yield separator + trace[start:end]
            separator = ",\n"
    yield trace[end:]
