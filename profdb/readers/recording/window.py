"""Adding to a recorded trace what its window's file knows: lines of code, graph breaks, and why it was taken."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
import numpy as np

from profdb.capture.folder.files import FORMAT, LATER_WINDOWS, NO_LINE, window_file_of
from profdb.io.source import Source
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_NS, Profile
from profdb.model.tables import coded, text_codes, with_columns
from profdb.model.text import storable
from profdb.model.timeline import LineStamps, Stamps, Timeline

_LATER_FOLDER = re.compile(rf"(?:^|/){LATER_WINDOWS}/(\d{{1,18}})/[^/]+$")
# A step's edge is noted this soon after its mark. If they lie further apart, the two clocks differ.
_MOST_MARK_DELAY_NS = 200_000
# If most edges are later than this, they are not those of the trace's steps.
_MOST_STEP_DELAY_NS = 5_000_000
_MOST_NS = limits.SPAN_PS // PS_PER_NS // 4
_Natural = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class _File(msgspec.Struct):
    file: str
    path: str
    digests: str | None


class _Line(msgspec.Struct):
    file: _Natural
    number: _Natural
    function: str | None
    text: str | None


class _Thread(msgspec.Struct):
    id: int
    runs_steps: bool
    delays_ns: list[_Natural]
    lines: list[Annotated[int, msgspec.Meta(ge=NO_LINE)]]


class _GraphBreak(msgspec.Struct):
    line: _Natural | None
    place: str
    reason: str


class _Window(msgspec.Struct):
    format: int
    reason: str
    first_step: _Natural
    step_edges_ns: Annotated[list[_Natural], msgspec.Meta(min_length=1)]
    files: list[_File]
    lines: list[_Line]
    threads: list[_Thread]
    graph_breaks: list[_GraphBreak]

    def is_consistent(self) -> bool:
        named = [each.line for each in self.graph_breaks if each.line is not None]
        named += [max(thread.lines, default=NO_LINE) for thread in self.threads]
        return (
            all(line.file < len(self.files) for line in self.lines)
            and all(line < len(self.lines) for line in named)
            and all(len(each.delays_ns) == len(each.lines) for each in self.threads)
            and all(sum(each.delays_ns) < _MOST_NS for each in self.threads)
        )


def window_of(source: Source) -> Callable[[Profile], Profile]:
    """What completes this file's profiles. It takes the window's file from the companions, so no reader meets it."""
    companion = source.companions.pop(window_file_of(source.name) or "", None)
    window = None
    if companion:
        try:
            window = _decoded(companion)
        except ReadError as error:
            source.report(
                "warning", "no_lines", f"gets no lines of code from {companion.path}, which {error}"
            )
    return partial(_completed, source, window)


def _decoded(source: Source) -> _Window:
    try:
        window = msgspec.json.decode(source.read(), type=_Window)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ReadError(f"is damaged ({error}).") from error
    if window.format > FORMAT:
        raise ReadError("was written by a newer profdb.")
    if not window.is_consistent():
        raise ReadError("is damaged: its stamps do not fit its lines.")
    return window


def _completed(source: Source, window: _Window | None, profile: Profile) -> Profile:
    later = _LATER_FOLDER.search(source.path)
    profile.is_later = later is not None and profile.timeline is not None
    if window is None:
        if later:
            profile.add("windows", [{"first_step": int(later[1]), "is_later": True}])
        return profile
    steps = {"first_step": window.first_step, "last_step": window.first_step + len(window.step_edges_ns) - 2}
    profile.add("windows", [steps | {"reason": storable(window.reason), "is_later": profile.is_later}])
    if profile.timeline is None:
        return profile
    origin_ns = _origin_ns(profile, profile.timeline, window)
    if origin_ns is None:
        message = "gets no lines of code, since the window's file beside it is that of another recording."
        source.report("warning", "no_lines", message)
        return profile
    names = [storable(f"{window.files[line.file].file}:{line.number}") for line in window.lines]
    profile.timeline.lines = _stamps(profile.timeline, window, names, origin_ns)
    _name_files_as_recorded(profile, profile.timeline, window)
    _add_tables(profile, window, names)
    return profile


def _origin_ns(profile: Profile, timeline: Timeline, window: _Window) -> int | None:
    """The trace's time zero on the stamps' clock. None unless the trace has the window's steps."""
    edges = dict(enumerate(window.step_edges_ns, window.first_step))
    origins = [
        edges[step] - int(timeline.start_ps[marker]) // PS_PER_NS
        for marker, step in _host_markers(timeline).items()
        if step in edges
    ]
    if not origins:
        return None
    # A busy machine can delay any edge, but never bring it forward.
    origin_ns = min(origins)
    agreeing = sum(each - origin_ns < _MOST_STEP_DELAY_NS for each in origins)
    if 2 * agreeing <= len(origins) or abs(window.step_edges_ns[0] - origin_ns) > _MOST_NS:
        return None
    is_on_one_clock = profile.clock and abs(origin_ns - profile.clock[0]) < _MOST_MARK_DELAY_NS
    return profile.clock[0] if profile.clock and is_on_one_clock else origin_ns


def _host_markers(timeline: Timeline) -> dict[int, int]:
    return {
        marker: step
        for marker, step in timeline.markers.items()
        if timeline.tracks[timeline.track[marker]].side == "host"
    }


def _stamps(timeline: Timeline, window: _Window, names: list[str], origin_ns: int) -> LineStamps | None:
    def stamps(thread: _Thread) -> Stamps:
        times_ns = window.step_edges_ns[0] - origin_ns + np.cumsum(np.array(thread.delays_ns, np.int64))
        return Stamps(times_ns * PS_PER_NS, np.array(thread.lines, np.int32))

    stepping = next((thread for thread in window.threads if thread.runs_steps), None)
    if stepping is None:
        return None
    by_id = {str(thread.id): thread for thread in window.threads}
    by_track = {track: stamps(by_id[own]) for track, own in timeline.thread_ids.items() if own in by_id}
    step_track = int(timeline.track[next(iter(_host_markers(timeline)))])
    return LineStamps(names, by_track | {step_track: stamps(stepping)}, step_track)


def _name_files_as_recorded(profile: Profile, timeline: Timeline, window: _Window) -> None:
    """XLA's metadata has absolute paths, which differ from one checkout to the next."""
    files = {each.path: storable(each.file) for each in window.files}

    def renamed(source_line: str) -> str:
        path, _, number = source_line.rpartition(":")
        return f"{files[path]}:{number}" if path in files else source_line

    for code, label in enumerate(timeline.labels):
        if label.source_line:
            timeline.labels[code] = label._replace(source_line=renamed(label.source_line))
    for name, table in profile.tables.items():
        if "source_line" in table.column_names:
            codes, lines = text_codes(table["source_line"])
            profile.tables[name] = with_columns(
                table, {"source_line": coded(codes, list(map(renamed, lines)))}
            )


def _add_tables(profile: Profile, window: _Window, names: list[str]) -> None:
    def text(value: str | None) -> str | None:
        return value and storable(value)

    profile.add(
        "source_files",
        ({"file": text(each.file), "line_digests": text(each.digests)} for each in window.files),
    )
    profile.add(
        "source_lines",
        (
            {
                "source_line": name,
                "file": text(window.files[line.file].file),
                "line": line.number,
                "function_name": text(line.function),
                "line_text": text(line.text),
            }
            for name, line in zip(names, window.lines, strict=True)
        ),
    )
    profile.add(
        "graph_breaks",
        (
            {
                "source_line": None if each.line is None else names[each.line],
                "place": text(each.place),
                "reason": text(each.reason),
            }
            for each in window.graph_breaks
        ),
    )
