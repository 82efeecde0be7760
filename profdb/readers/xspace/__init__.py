"""XSpace (`*.xplane.pb`), which TensorFlow and JAX write."""

from collections.abc import Iterator

from profdb.io import wire
from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness
from profdb.readers.shared.reader import Reader

_SUFFIX = ".xplane.pb"
_DERIVED_SUFFIXES = (
    *("trace.json.gz", "memory_profile.json.gz", "tensorflow_stats.pb", "overview_page.pb"),
    *("input_pipeline.pb", "kernel_stats.pb"),
)
_RIEGELI = b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"


def _read(source: Source) -> Iterator[Profile]:
    from profdb.readers.xspace.space import read_space

    if source.head.startswith(_RIEGELI) or source.name.endswith(".riegeli"):
        raise ReadError(
            "is an XSpace in Riegeli records, which profdb does not read. Capture fewer steps in one go, "
            "with jax.profiler.trace, so that the profiler writes a .xplane.pb file.",
            "unsupported",
        )
    profile = Profile(Richness.CAPTURE + 1)
    read_space(source, profile)
    yield profile


def _recognises(source: Source) -> bool:
    return wire.first_content(source.head, 1, 2).startswith((b"/host:", b"/device:", b"Task Environment"))


def _derived_names(name: str) -> list[str]:
    host = name.removesuffix(_SUFFIX)
    made = [f"{host}.{suffix}" for suffix in _DERIVED_SUFFIXES]
    return [*made, "perfetto_trace.json.gz"] if host != name else []


READERS = [
    Reader(
        "xspace",
        "The `.xplane.pb` files of TensorFlow 2 and JAX.",
        _read,
        _recognises,
        file_names=r"xplane\.(pb|riegeli)$",
        when_empty=ReadError(
            "is empty. The profiler leaves an empty file when a capture passes 2 GB: profile fewer steps."
        ),
        derived_names=_derived_names,
    )
]
