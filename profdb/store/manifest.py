"""The manifest: the format version, and each run's current files and summary."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence

import msgspec

from profdb.model.errors import StoreError
from profdb.store.layout import RECORD_TABLE

FORMAT_VERSION = 2


class Summary(msgspec.Struct, omit_defaults=True):
    """What the `runs` view shows without opening a Parquet file. Dates are ISO 8601, in UTC."""

    started_at: str
    ingested_at: str
    framework: str | None = None
    device_type: str | None = None
    side: str | None = None
    steps: int | None = None
    step_time_ps: int | None = None
    # The numbers of the steps that no mean counts.
    warm_up_steps: list[int] = []
    errors: int = 0
    # How many of a distributed job's ranks the run has no profile of.
    missing_ranks: int = 0
    # Whether it has one of the problems in `HOLES`, so that its times are not to be judged.
    has_holes: bool = False


class SourceRecord(msgspec.Struct, array_like=True):
    path: str
    size_bytes: int
    sha256: str | None
    # `whole`, `cut` or `unreadable`
    state: str


class Origin(msgspec.Struct, omit_defaults=True):
    """What a run was made from: enough to tell, without parsing, whether it has changed."""

    paths: list[str]
    listing_digest: str
    options_digest: str
    sources: list[SourceRecord]
    # What read it: `profdb.readers.VERSION`, and the versions of the installed plug-ins.
    reader_version: int = 1
    plug_ins: list[str] = []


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
    def key(self) -> str:
        """A data file's name is never used twice, so a run that is read again gets another key."""
        return self.files[RECORD_TABLE][0].removesuffix(".parquet")

    @property
    def is_whole(self) -> bool:
        return not self.summary.errors and all(source.state != "cut" for source in self.origin.sources)

    @property
    def started_at(self) -> str:
        return self.user_date or self.summary.started_at

    def with_users(
        self, earlier: "RunRecord | None", tags: Mapping[str, str | None], date: str | None
    ) -> "RunRecord":
        """This record with the user's tags and date from an earlier one, and with these on top."""
        old_tags, old_date = (earlier.user_tags, earlier.user_date) if earlier else ({}, None)
        return msgspec.structs.replace(self, user_tags={**old_tags, **tags}, user_date=date or old_date)


# A JSON object whose members stay as they are written.
Fields = dict[str, msgspec.Raw]
UNDECODABLE = (msgspec.DecodeError, UnicodeError)


class LostManifestError(StoreError):
    """The manifest is missing or unreadable, and can be rebuilt."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The store's manifest cannot be read ({cause}). Rebuild it with `profdb vacuum --rebuild`."
        )


class Manifest(MutableMapping[str, RunRecord]):
    """Runs by name. A record is decoded when asked for, so one run costs little in a large store.

    Fields that this profdb does not know are written back as they came.
    """

    def __init__(
        self,
        entries: Fields | None = None,
        version: int = FORMAT_VERSION,
        ancestors: Sequence[str] = (),
        other_fields: Fields | None = None,
    ) -> None:
        self.entries = entries or {}
        # The format of the entries. Records of an older one pass through `migrate` as they are read.
        self.version = version
        self.migrate: Callable[[str, RunRecord], RunRecord] | None = None
        # The digests of the manifests before this one, oldest first.
        self.ancestors = ancestors
        self._other_fields = other_fields or {}
        # For each run that was set or deleted here, the files that it had at first.
        self.changed: dict[str, dict[str, list[str]]] = {}

    @classmethod
    def decode(cls, content: bytes, location: str) -> "Manifest":
        try:
            fields = msgspec.json.decode(content, type=Fields)
            version = msgspec.json.decode(fields.pop("format_version", b"null"), type=int)
            require_known_version(version, location)
            entries = msgspec.json.decode(fields.pop("runs", b"null"), type=Fields)
            ancestors = msgspec.json.decode(fields.pop("ancestors", b"[]"), type=list[str])
            return cls(entries, version, ancestors, fields)
        except UNDECODABLE as error:
            raise LostManifestError(f"{location}: {error}") from error

    def encode(self, ancestors: Sequence[str] = ()) -> bytes:
        return msgspec.json.encode(
            {
                "format_version": self.version,
                "ancestors": ancestors,
                **self._other_fields,
                "runs": self.entries,
            }
        )

    @property
    def is_old(self) -> bool:
        return self.version < FORMAT_VERSION

    def upgrade(self) -> None:
        """Bring every entry to the current format. It comes before any other change."""
        if self.is_old:
            self.update(dict(self))
            self.version, self.migrate = FORMAT_VERSION, None

    def lone_entry(self, run: str) -> bytes:
        return msgspec.json.encode(Entry(self.version, run, self.entries[run]))

    def set_entry(self, run: str, entry: msgspec.Raw) -> None:
        self._note_change(run)
        self.entries[run] = entry

    def __getitem__(self, run: str) -> RunRecord:
        return self.migrate(run, self.as_stored(run)) if self.migrate else self.as_stored(run)

    def as_stored(self, run: str) -> RunRecord:
        try:
            return msgspec.json.decode(self.entries[run], type=RunRecord)
        except UNDECODABLE as error:
            raise LostManifestError(f"its entry for run {run}: {error}") from error

    def __setitem__(self, run: str, record: RunRecord) -> None:
        self.set_entry(run, _encoded(record, self.entries.get(run)))

    def __delitem__(self, run: str) -> None:
        self._note_change(run)
        del self.entries[run]

    def __contains__(self, run: object) -> bool:
        return run in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def files(self, run: str) -> dict[str, list[str]]:
        return self.as_stored(run).files if run in self else {}

    def _note_change(self, run: str) -> None:
        if run not in self.changed:
            self.changed[run] = self.files(run)


class Entry(msgspec.Struct):
    """One run's entry by itself, from which a lost manifest is rebuilt."""

    format_version: int
    run: str
    record: msgspec.Raw


def lone_entry(run: str, record: RunRecord) -> bytes:
    return msgspec.json.encode(Entry(FORMAT_VERSION, run, msgspec.Raw(msgspec.json.encode(record))))


def require_known_version(version: int, location: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"The store {location} has format version {version}, which is newer than this profdb "
            f"reads (up to {FORMAT_VERSION}). Upgrade profdb."
        )


def _encoded(value: msgspec.Struct, earlier: msgspec.Raw | None) -> msgspec.Raw:
    """The value, with the fields of its earlier form that its class does not have."""
    content = msgspec.json.encode(value)
    if earlier is None:
        return msgspec.Raw(content)
    fields = msgspec.json.decode(content, type=Fields)
    for name, old in msgspec.json.decode(earlier, type=Fields).items():
        if name not in value.__struct_fields__:
            fields[name] = old
        elif isinstance(member := getattr(value, name), msgspec.Struct):
            fields[name] = _encoded(member, old)
    return msgspec.Raw(msgspec.json.encode(fields))
