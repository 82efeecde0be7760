"""Chrome trace JSON: PyTorch's Kineto traces, TF1 timelines, and any other."""

import re
from collections.abc import Iterator

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile
from profdb.readers.shared.reader import Reader

_TRACE = re.compile(r'"traceEvents"\s*:\s*\[|"schemaVersion"\s*:\s*1\s*,\s*"deviceProperties"')
_BARE_ARRAY = re.compile(r'\s*\[\s*\{.{0,2000}?"ph"\s*:', re.DOTALL)
_EXECUTION_TRACE = re.compile(r'\s*\{\s*"schema"\s*:.{0,500}?"nodes"\s*:', re.DOTALL)


def _read(source: Source) -> Iterator[Profile]:
    from profdb.readers.chrome import kineto, tf1_timeline, viewer_trace
    from profdb.readers.chrome.trace import read_traces

    if _EXECUTION_TRACE.match(source.head_text):
        raise ReadError(
            "is a PyTorch execution trace, which lists ops but no times. "
            "Give the file that the profiler's export_chrome_trace writes.",
            "foreign",
        )
    for trace in read_traces(source):
        if tf1_timeline.wrote(trace):
            yield tf1_timeline.profile_of(trace, source)
        elif kineto.wrote(trace):
            yield from kineto.profiles_of(trace, source)
        else:
            yield viewer_trace.profile_of(trace, source)


def _recognises(source: Source) -> bool:
    text = source.head_text
    if source.name.endswith((".py", ".ipynb", ".html", ".js", ".md")):
        return False
    return bool(_TRACE.search(text) or _BARE_ARRAY.match(text) or _EXECUTION_TRACE.match(text))


READERS = [
    Reader(
        "chrome-trace",
        "PyTorch traces, TensorFlow 1 timelines and other Chrome trace JSON.",
        _read,
        _recognises,
        file_names=r"(\.trace|^trace|^timeline[-_\d]*)\.json$",
    )
]
