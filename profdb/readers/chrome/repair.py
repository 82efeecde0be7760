"""Mending the invalid JSON that PyTorch writes."""

import json
import re

# A text value ends at the quote before the next key or the closing brace, whatever it holds.
_MEMBER = re.compile(
    r'("[^"\\\n]{1,80}"\s*+:\s*+)'
    r'(?:"(.{0,20000}?)"(?=\s*+(?:,\s*+"[^"\n]{1,80}"\s*+:|\}\s*+(?:[,}\]]|\Z)))'
    r"|([A-Za-z/+\-]{0,20})(?=\s*+[,}]))",
    re.DOTALL,
)
_VALID_TEXT = re.compile(r'(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_LONGEST_REPAIRED = 10**6


def repairs(event: str) -> list[str]:
    """Versions of an event's text to try in turn: with its values mended, then without its arguments."""
    if len(event) > _LONGEST_REPAIRED:
        return []
    mended = _LONE_SURROGATE.sub(r"\\ufffd", _MEMBER.sub(_mended, event))
    before, has_args, _ = mended.partition('"args"')
    # The arguments can go only if they come last, and hold no further event.
    is_closed = mended.count("{") == mended.count("}")
    if has_args and is_closed and '"ts"' in before and mended.count('"ph"') == before.count('"ph"') == 1:
        return [mended, before + '"args":{}}']
    return [mended]


def _mended(member: re.Match[str]) -> str:
    key, text, word = member.groups()
    if text is not None:
        return member[0] if _VALID_TEXT.fullmatch(text) else key + json.dumps(text, ensure_ascii=False)
    return member[0] if word in ("true", "false", "null") else key + json.dumps(word or None)
