"""Text that users type or save: scalars, dates and counts."""

import re
from datetime import UTC, date, datetime

import webencodings

from profdb.model.errors import ProfdbError


def decode(content: bytes) -> str:
    """UTF-8, or what a byte order mark says."""
    return str(webencodings.decode(content, "utf-8")[0])


def os_cause(error: Exception) -> str:
    """The system's words for a failure, without the number and the path."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def storable(text: str) -> str:
    """A file name or argument with its undecodable bytes spelled out."""
    return text.encode("utf-8", "backslashreplace").decode()


def parse_scalar(text: str) -> str | int | float:
    """A number if the text is one as JSON writes it, so that `001` stays text."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE][-+]?\d+)", text) else text


def utc_text(moment: str | date) -> str:
    """A date as the manifest keeps it. One without a time zone is taken as UTC."""
    try:
        parsed = datetime.fromisoformat(moment if isinstance(moment, str) else moment.isoformat())
        if parsed.tzinfo:
            parsed = parsed.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise ProfdbError(f"{moment!r} is no date. Write it like 2026-03-01 or 2026-03-01T14:30.") from None
    return parsed.isoformat(timespec="microseconds")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: list[str], noun: str) -> str:
    """Their number, and the first of them."""
    first = f": {', '.join(names[:10])}{', …' if len(names) > 10 else ''}" if names else ""
    return count(len(names), noun) + first


def short_hashes(text: str) -> str:
    """With each commit's hash as git abbreviates it."""
    return re.sub(r"\b([0-9a-f]{7})(?:[0-9a-f]{33}|[0-9a-f]{57})\b", r"\1", text)
