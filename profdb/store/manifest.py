"""The manifest: the format version, and each run's current files and summary."""

from collections.abc import Iterator, MutableMapping

import msgspec

from profdb.model.errors import StoreError
from profdb.store.layout import Layout, replace_file, sync

FORMAT_VERSION = 1


class Summary(msgspec.Struct, omit_defaults=True):
    """What the `runs` view shows without opening a Parquet file. Dates are ISO 8601, in UTC."""

    started_at: str
    ingested_at: str
    framework: str | None = None
    device_type: str | None = None
    side: str | None = None
    steps: int | None = None
    step_time_ps: int | None = None
    errors: int = 0


class SourceRecord(msgspec.Struct, array_like=True):
    path: str
    size_bytes: int
    sha256: str | None
    # `whole`, `cut` or `unreadable`
    state: str


class Origin(msgspec.Struct):
    """What a run was made from: enough to tell, without parsing, whether it has changed."""

    paths: list[str]
    listing_digest: str
    options_digest: str
    sources: list[SourceRecord]


class RunRecord(msgspec.Struct, omit_defaults=True):
    summary: Summary
    files: dict[str, list[str]]
    origin: Origin
    config_tags: dict[str, str] = {}
    # The user's own, which outlive a new ingest. None hides a tag from the config.
    user_tags: dict[str, str | None] = {}
    user_date: str | None = None

    @property
    def tags(self) -> dict[str, str]:
        merged = {**self.config_tags, **self.user_tags}
        return {key: value for key, value in merged.items() if value is not None}

    @property
    def is_whole(self) -> bool:
        return not self.summary.errors and all(source.state != "cut" for source in self.origin.sources)

    @property
    def started_at(self) -> str:
        return self.user_date or self.summary.started_at


class _Version(msgspec.Struct):
    format_version: int


class _Document(_Version):
    runs: dict[str, msgspec.Raw]


class Manifest(MutableMapping[str, RunRecord]):
    """Runs by name. A record is decoded when asked for, so one run costs little in a large store."""

    def __init__(self, encoded: dict[str, msgspec.Raw] | None = None) -> None:
        self._encoded = encoded or {}

    def __getitem__(self, run: str) -> RunRecord:
        try:
            return msgspec.json.decode(self._encoded[run], type=RunRecord)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise _damaged(f"its entry for run {run}: {error}") from error

    def __setitem__(self, run: str, record: RunRecord) -> None:
        self._encoded[run] = msgspec.Raw(msgspec.json.encode(record))

    def __delitem__(self, run: str) -> None:
        del self._encoded[run]

    def __contains__(self, run: object) -> bool:
        return run in self._encoded

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoded)

    def __len__(self) -> int:
        return len(self._encoded)

    def encode(self) -> bytes:
        return msgspec.json.encode(_Document(FORMAT_VERSION, self._encoded))


class LostManifestError(StoreError):
    """The manifest is missing or unreadable, and can be rebuilt."""


def load(layout: Layout) -> Manifest:
    """The current manifest; an empty one where no store exists yet."""
    # Checked first: a store gets its manifest before its records, and never loses it in normal use.
    has_records = layout.records.is_dir()
    try:
        content = layout.manifest.read_bytes()
    except FileNotFoundError:
        if has_records:
            raise _damaged(f"{layout.manifest} is missing") from None
        return Manifest()
    try:
        require_known_version(msgspec.json.decode(content, type=_Version).format_version, layout)
        return Manifest(msgspec.json.decode(content, type=_Document).runs)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise _damaged(f"{layout.manifest}: {error}") from error


def save(layout: Layout, manifest: Manifest) -> None:
    replace_file(layout.manifest, manifest.encode())
    sync(layout.root)


def require_known_version(version: int, layout: Layout) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"The store {layout.root} has format version {version}, which is newer than this profdb "
            f"reads (up to {FORMAT_VERSION}). Upgrade profdb."
        )


def _damaged(cause: str) -> LostManifestError:
    return LostManifestError(
        f"The store's manifest cannot be read ({cause}). Rebuild it with `profdb vacuum --rebuild`."
    )
