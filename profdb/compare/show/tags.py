"""How the tags of two runs differ: their commits, versions and settings."""

from collections.abc import Mapping
from os.path import commonprefix

from profdb.compare.gate.baseline import ACCEPTED

Tags = Mapping[str, str]

_COMMIT, _SUBJECT, _VERSION = "git.commit", "git.subject", "version."
_LINKS = ("wandb.url", "mlflow.url")
# These differ between any two runs.
_OWN = {
    ACCEPTED,
    _COMMIT,
    _SUBJECT,
    *_LINKS,
    "wandb.run",
    "wandb.name",
    "mlflow.run",
    "mlflow.name",
    "hydra.folder",
}
_MOST_TAGS = 12


def setting_notes(before: Tags, after: Tags) -> list[str]:
    keys = _changed_keys(before, after)
    versions = [key for key in keys if key.startswith(_VERSION)]
    links = (next((tags[key] for key in _LINKS if key in tags), None) for tags in (before, after))
    notes = {
        "Commits": commit_range(before, after),
        "Last commit": commit_subject(before, after),
        "Versions": _listed(versions, before, after, _VERSION),
        "Tags": _listed([key for key in keys if key not in versions], before, after),
        "Tracked at": " → ".join(filter(None, links)),
    }
    return [f"{title}: {text}" for title, text in notes.items() if text]


def changed_tags(before: Tags, after: Tags) -> str | None:
    """Versions come first, since a long list is cut."""
    keys = sorted(_changed_keys(before, after), key=lambda key: not key.startswith(_VERSION))
    return _listed(keys, before, after)


def commit_range(before: Tags, after: Tags) -> str | None:
    """As `git log` takes it."""
    old, new = before.get(_COMMIT), after.get(_COMMIT)
    return f"{old[:10]}..{new[:10]}" if old and new and old != new else None


def commit_subject(before: Tags, after: Tags) -> str | None:
    """That of the last commit in the range."""
    return after.get(_SUBJECT) if commit_range(before, after) else None


def _changed_keys(before: Tags, after: Tags) -> list[str]:
    return [key for key in sorted({*before, *after} - _OWN) if before.get(key) != after.get(key)]


def _listed(keys: list[str], before: Tags, after: Tags, prefix: str = "") -> str | None:
    texts = [
        f"{key.removeprefix(prefix)}: {_change(before.get(key, '(none)'), after.get(key, '(none)'))}"
        for key in keys[:_MOST_TAGS]
    ]
    more = [f"{len(keys) - _MOST_TAGS} more"] if len(keys) > _MOST_TAGS else []
    return ", ".join(texts + more) or None


def _change(old: str, new: str) -> str:
    """Of two long commands, only from the last word that they share."""
    sides = old.split(" "), new.split(" ")
    skipped = len(commonprefix(sides)) - 1  # noqa: RUF071
    if skipped > 0 and max(len(old), len(new)) > 40:
        old, new = (" ".join(["…", *words[skipped:]]) for words in sides)
    return f"{old} → {new}"
