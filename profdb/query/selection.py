"""Choosing runs by name, glob and tag."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from profdb.model.errors import ProfdbError, unknown
from profdb.model.tags import Tags, tag_text
from profdb.store.manifest import RunRecord

Runs = str | Iterable[str] | None


def select_runs(
    stored: Mapping[str, RunRecord], runs: Runs = None, tags: Tags = None
) -> dict[str, RunRecord]:
    """The runs that match any pattern and every tag, oldest first. Matching nothing is an error."""
    if runs is None:
        names = list(stored)
    else:
        patterns = [runs] if isinstance(runs, str) else runs
        names = [name for pattern in patterns for name in _matches(stored, pattern)]
    records = {name: stored[name] for name in names}
    for key, value in (tags or {}).items():
        records = _tagged(records, key, tag_text(value))
    return dict(sorted(records.items(), key=lambda item: (item[1].started_at, item[0])))


def latest_run(stored: Mapping[str, RunRecord], pattern: str, tags: Tags = None) -> str:
    return next(reversed(select_runs(stored, pattern, tags)))


def side_runs(
    stored: Mapping[str, RunRecord], side: str | Iterable[str], tags: Tags, group: bool
) -> list[str]:
    """One side of a diff, oldest first."""
    if not isinstance(side, str):
        return list(select_runs(stored, side, tags))
    key, equals, value = side.partition("=")
    if equals and not any(name == side or fnmatchcase(name, side) for name in stored):
        return list(select_runs(stored, None, {**(tags or {}), key: value}))
    return list(select_runs(stored, side, tags))[0 if group else -1 :]


def diff_sides(
    stored: Mapping[str, RunRecord],
    base: str | Iterable[str],
    new: str | Iterable[str],
    tags: Tags,
    group: bool,
) -> tuple[list[str], list[str]]:
    """A run belongs to the side that names it more narrowly."""
    later = side_runs(stored, new, tags, group)
    earlier = side_runs(stored, base, tags, group)
    if len(earlier) > len(later):
        earlier = [run for run in earlier if run not in later]
    elif len(later) > len(earlier):
        later = [run for run in later if run not in earlier]
    return earlier, later


def one_run(stored: Mapping[str, RunRecord], pattern: str) -> str:
    names = _matches(stored, pattern)
    if len(names) > 1:
        raise ProfdbError(f"{pattern!r} matches {len(names)} runs, and one is needed.")
    return names[0]


def require_tag(records: Mapping[str, RunRecord], key: str) -> None:
    if not any(key in record.tags for record in records.values()):
        raise unknown("tag", key, sorted({each for record in records.values() for each in record.tags}))


def _matches(stored: Mapping[str, RunRecord], pattern: str) -> list[str]:
    # A name that looks like a glob, such as `lr[1]`, still means itself.
    if pattern in stored:
        return [pattern]
    if not stored:
        raise ProfdbError(
            f"No run named {pattern!r}: the store is empty. Add runs with `profdb ingest PATH`."
        )
    if names := [name for name in stored if fnmatchcase(name, pattern)]:
        return names
    raise unknown("run", pattern, stored)


def _tagged(records: dict[str, RunRecord], key: str, pattern: str) -> dict[str, RunRecord]:
    require_tag(records, key)
    values = {name: tags[key] for name, record in records.items() if key in (tags := record.tags)}
    kept = {
        name: records[name]
        for name, value in values.items()
        if value == pattern or fnmatchcase(value, pattern)
    }
    if not kept:
        raise unknown(f"value of the tag {key}", pattern, sorted(set(values.values())))
    return kept
