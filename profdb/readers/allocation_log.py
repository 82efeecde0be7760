"""Allocation logs: a `SrcNode` line for each node, then an `Output` line for each of its tensors."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.io.source import Source
from profdb.model.arrays import sum_by
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_US, Profile, Richness, epoch_clock
from profdb.model.tables import MISSING, Ints, from_columns, text_codes, with_columns
from profdb.model.text import count
from profdb.model.threads import cores, helpers, map_ahead
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.names import device_name, traced_step

_OPENING = re.compile(r"SrcNode \S+ \d+\s*\n[^\n]{0,200}?Output \d+ ")
_PREFIXED = r"^.*[^A-Za-z](SrcNode \S+ \d+|Output( +\d+){3}( +\S+){0,2})$"


class _Block(NamedTuple):
    """Lines as columns, since a log can have millions."""

    foreign_lines: int
    # For each node: its line, its name, and how many outputs it declares.
    nodes: Ints
    names: pa.DictionaryArray
    declared: Ints
    # For each output, how many of the nodes come before it.
    owner: Ints
    outputs: pa.Table


class _Log:
    """Joins blocks, where a node's lines can lie in two."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.blocks: list[pa.Table] = []
        self.foreign_lines = 0
        self.lines_read = 0
        self.last_line = ""
        # The node that the previous block ended in: its line, its name, and how many outputs are to come.
        self.open_node = (0, "", 0)

    def whole_lines(self) -> Iterator[tuple[str, int]]:
        """Blocks of text, each with the number of its first line."""
        for text in self.source.line_blocks():
            if text.endswith("\n"):
                yield text, self.lines_read + 1
                self.lines_read += text.count("\n")
            else:
                self.last_line = text

    def add(self, block: _Block) -> None:
        names = pa.DictionaryArray.from_arrays(
            np.append(0, block.names.indices.to_numpy() + 1).astype(np.int32),
            pa.concat_arrays([pa.array([self.open_node[1]]), block.names.dictionary]),
        )
        self._check_counts(block.nodes, names, block.declared, block.owner)
        self.blocks.append(with_columns(block.outputs, {"op": names.take(block.owner)}))
        self.foreign_lines += block.foreign_lines

    def add_unterminated(self, line: str) -> None:
        """A last line without its line end is whole only if it ends as earlier ones do."""
        last_word = line.split()[-1]
        earlier = next((block for block in reversed(self.blocks) if len(block)), None)
        if "Output" in line and earlier is not None:
            latest = pc.max(earlier["time_ps"]).as_py()
            allocators = text_codes(earlier["allocator"])[1]
            whole = (
                len(last_word) == len(str(latest)) and last_word.isdigit()
                if latest
                else (last_word in allocators or line.endswith((" 0 0", " ")))
            )
            whole &= len(line.partition("Output")[2].split()) >= (4 if latest else 3)
        else:
            whole = re.search(r"SrcNode \S+ \d+\s*$|Output( +\d+){3} ", line) is not None
        if whole or not (self.open_node[2] or "SrcNode".startswith(line.split()[0])):
            self.add(_parse(line, self.lines_read + 1))
        else:
            self.open_node = (self.lines_read + 1, "", 1)

    def _check_counts(self, nodes: Ints, names: pa.Array, declared: Ints, owner: Ints) -> None:
        lines = np.append(self.open_node[0], nodes)
        missing = np.append(self.open_node[2], declared) - sum_by(
            owner, np.ones(len(owner), np.int64), len(lines)
        )
        wrong = np.flatnonzero(np.append(missing[:-1] != 0, missing[-1] < 0))
        if len(wrong):
            at = int(wrong[0])
            fault = f"{'fewer' if missing[at] > 0 else 'more'} Output lines follow than the node declares"
            cause = fault if lines[at] else "it starts with Output lines that belong to no SrcNode"
            raise ReadError(f"is damaged: {cause}.", line=int(lines[at]) or 1)
        self.open_node = int(lines[-1]), names[-1].as_py(), int(missing[-1])


def _parse(text: str, first_line: int) -> _Block:
    def require(holds: np.ndarray, rows: Ints, fault: str) -> None:
        if not holds.all():
            raise ReadError(f"is damaged: {fault}.", line=first_line + int(rows[holds.argmin()]))

    lines = pc.split_pattern(pa.array([text.removesuffix("\n")], pa.string()), "\n").flatten()
    words, first, length = _words(lines)
    is_node, is_output = _kinds(words, first, length)
    if (~is_node & ~is_output & (length > 1)).any():
        lines = pc.replace_substring_regex(lines, r"\x1b\[[\d;]*[mK]", "")
        words, first, length = _words(
            pc.replace_substring_regex(pc.ascii_trim_whitespace(lines), _PREFIXED, r"\1")
        )
        is_node, is_output = _kinds(words, first, length)
    nodes, outputs = np.flatnonzero(is_node), np.flatnonzero(is_output)
    require(length[nodes] == 3, nodes, "a SrcNode line needs a name and a count")
    require((length[outputs] >= 4) & (length[outputs] <= 6), outputs, "an Output line has 4 to 6 words")

    def numbers(rows: Ints, place: Ints | int) -> Ints:
        texts = words.take(first[rows] + place)
        require(_is_number(texts), rows, "a size, count or time is no whole number")
        values: Ints = texts.cast(pa.int64()).to_numpy()
        return values

    slot, requested, allocated = (numbers(outputs, place) for place in (1, 2, 3))
    # A fifth word is a time if it is all digits; then the allocator is empty.
    ends_in_number = _is_number(words.take(first[outputs] + length[outputs] - 1))
    timed = (length[outputs] == 6) | ((length[outputs] == 5) & ends_in_number)
    time_us = np.full(len(outputs), MISSING)
    time_us[timed] = numbers(outputs[timed], length[outputs[timed]] - 1)
    allocator = words.take(pa.array(first[outputs] + 4, mask=length[outputs] - timed < 5))
    columns = {"allocator": allocator, "slot": slot, "time_ps": time_us}
    return _Block(
        int((~is_node & ~is_output & (length > 1)).sum()),
        first_line + nodes,
        words.take(first[nodes] + 1).dictionary_encode(),
        numbers(nodes, 2),
        np.cumsum(is_node)[outputs],
        from_columns(len(slot), columns | {"requested_bytes": requested, "allocated_bytes": allocated}),
    )


def _words(lines: pa.Array) -> tuple[pa.Array, Ints, Ints]:
    """All words, and each line's first word and word count."""
    split = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    offsets = split.offsets.to_numpy()
    return split.values, offsets[:-1], np.diff(offsets)


def _kinds(words: pa.Array, first: Ints, length: Ints) -> tuple[np.ndarray, np.ndarray]:
    keyword = words.take(first)
    is_node, is_output = (pc.equal(keyword, word).to_numpy(False) for word in ("SrcNode", "Output"))
    # A log's own "Output written to ..." is no record.
    return is_node, is_output & _is_number(words.take(first + (length > 1)))


def _is_number(texts: pa.Array) -> np.ndarray:
    digits: np.ndarray = pc.ascii_is_decimal(texts).to_numpy(False) & (
        pc.binary_length(texts).to_numpy() <= 18
    )
    return digits


def _read(source: Source) -> Iterator[Profile]:
    log = _Log(source)
    with helpers(0 if source.is_small else cores()) as threads:
        for block in map_ahead(threads, lambda each: _parse(*each), log.whole_lines(), cores()):
            log.add(block)
    if log.last_line.strip():
        log.add_unterminated(log.last_line)
    if not any(map(len, log.blocks)):
        raise ReadError("is empty: it has no whole Output line.", "empty")
    if log.open_node[2]:
        source.report("warning", "cut", "is cut short: its last node is incomplete.", log.open_node[0])
    if log.foreign_lines:
        source.report(
            "warning", "skipped_lines", f"has {count(log.foreign_lines, 'other line')}, which were skipped."
        )
    yield _profile(source, pa.concat_tables(log.blocks).unify_dictionaries().combine_chunks())


def _profile(source: Source, outputs: pa.Table) -> Profile:
    allocators = text_codes(outputs["allocator"])[1]
    on_gpu = [name for name in map(device_name, allocators) if name and name.startswith("GPU")]
    device = device_name(source.name) or (on_gpu[0] if len(on_gpu) == 1 else None)
    step = traced_step(source.name)
    profile = Profile(Richness.LOG, "tensorflow", piece=source.name)
    columns = {name: outputs[name] for name in outputs.column_names}
    first_us, last_us = pc.min_max(outputs["time_ps"]).as_py().values()
    if first_us is not None:
        profile.clock = epoch_clock(first_us * 1000, last_us * 1000)
        try:
            columns["time_ps"] = pc.multiply_checked(pc.subtract(outputs["time_ps"], first_us), PS_PER_US)
        except pa.ArrowInvalid:
            source.report("warning", "implausible_time", "has times that lie months apart, so none is kept.")
            columns["time_ps"], profile.clock = None, None
    profile.tables["allocations"] = from_columns(
        len(outputs), columns | {"scope": outputs["op"], "device": device, "step": step}
    )
    return profile


READERS = [
    Reader(
        "allocation-log",
        "Allocation logs of SrcNode and Output lines.",
        _read,
        recognises=lambda source: (
            _OPENING.search(source.head_text) or re.match(r"SrcNode \S+ \d", source.head_text)
        ),
        file_names=r"^(gpu_\d+|cpu)_outputs(_\d+)?\.txt$",
        finds_inside=_OPENING,
    )
]
