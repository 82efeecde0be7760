"""What `profdb record` writes beside the profiler's traces. `profdb.capture.folder.files` describes the files."""

from collections.abc import Iterator

from profdb.capture.folder.files import STEPS_HEADER, STEPS_SUFFIX, window_file_of
from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile
from profdb.readers.shared.reader import Reader


def _read_step_log(source: Source) -> Iterator[Profile]:
    from profdb.readers.recording.step_log import read_step_log

    yield read_step_log(source)


def _read_lone_window(source: Source) -> Iterator[Profile]:
    raise ReadError("names the lines of code of a trace, and no readable trace lies beside it.", "foreign")


READERS = [
    Reader(
        "step-log",
        "The time of every step of a job, which `profdb record` logs.",
        _read_step_log,
        lambda source: source.name.endswith(STEPS_SUFFIX) and source.head_text.startswith(STEPS_HEADER),
        may_grow=True,
    ),
    Reader(
        "recorded-lines",
        "The lines of code that `profdb record` writes beside each trace.",
        _read_lone_window,
        file_names=r"^rank\d+\.window\.json$",
        derived_names=lambda name: filter(None, [window_file_of(name)]),
    ),
]
