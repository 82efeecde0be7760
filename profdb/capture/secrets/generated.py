"""Telling what a person made up, such as `Qwen2ForCausalLM` or `bs32_lr3e4`, from a key that a program drew."""

from __future__ import annotations

import re
from functools import lru_cache

# A word, an acronym or a number.
PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")

# The characters of keys, and of paths.
_RUN = re.compile(r"[A-Za-z0-9+/_.~-]{8,}")
_PATH = re.compile(r"^[.~]{0,2}/|\.[a-z]{1,12}$")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Each letter with those that often follow it. They make up 95% of the pairs in the words of ML libraries,
# and 37% of random pairs.
_FOLLOWERS = """a:bcdfgiklmnprstuvy b:aeilorsu c:acehiklorstu d:adeiosu e:acdefgilmnpqrstvwx f:aefilortu
    g:aeghinorsu h:aeiort i:abcdefglmnoprstvxz j:aeou k:eis l:adeilostuy m:abeimopsu n:acdefgiklnopstuv
    o:abcdfgiklmnoprstuvw p:aeiloprstuy q:u r:acdegiklmnorstuvy s:acehilmopstuy t:acdehilorstuy
    u:abcdegilmnprst v:aeio w:aeinor x:eipt y:nps z:ae"""
_COMMON_PAIRS = {each[0] + follower for each in _FOLLOWERS.split() for follower in each[2:]}
# Generated keys are longer than this, and names such as `e4m3fnuz` are not. Such a name has few pieces.
_SHORT_CHARACTERS, _MOST_SHORT_PIECES = 9, 5
# As in a time in nanoseconds.
_MOST_DIGITS = 19
# The share of neighbouring characters that a word would not have. That of a random key is about 0.8.
_MOST_ODDNESS = 0.5
# Acronyms make a short name odd. They weigh little in a long one.
_LONG_NAME, _MOST_LONG_ODDNESS = re.compile(r"\w{20}|[a-z]{12}|[A-Z]{12}"), 0.35
# Base64 is cut into short names by its own `/`, `+`, `-` and `_`. It has this many letters of either case.
_MIXED_LETTERS = 4


def without_generated(text: str, mask: str) -> str:
    def kept(run: str) -> str:
        return run if _is_made_up(run) else mask

    def kept_parts(run: re.Match[str]) -> str:
        return "/".join(map(kept, run[0].split("/"))) if _PATH.search(run[0]) else kept(run[0])

    return _RUN.sub(kept_parts, text)


@lru_cache(2**12)
def _is_made_up(run: str) -> bool:
    names = re.findall(r"[A-Za-z0-9]+", run)
    if _UUID.search(run) or not all(map(_is_name, names)):
        return False
    is_mixed = min(sum(map(str.isupper, run)), sum(map(str.islower, run))) >= _MIXED_LETTERS
    # In `Qwen2.5-VL-7B-Instruct` the parts are too short to judge.
    return not is_mixed or max(map(len, names)) <= 5 or _oddness(names) <= _MOST_ODDNESS or _has_a_word(run)


def _is_name(name: str) -> bool:
    pieces = PIECE.findall(name)
    numbers = [piece for piece in pieces if piece.isdigit()]
    if len(name) <= _SHORT_CHARACTERS:
        return len(pieces) <= _MOST_SHORT_PIECES
    if len(numbers) > 2 or any(len(number) > _MOST_DIGITS for number in numbers):
        return False
    # A date and time, or a size: `20260102T030405`, `1920x1080`.
    if sum(map(str.isalpha, name)) <= 1:
        return True
    most_oddness = _MOST_LONG_ODDNESS if _LONG_NAME.search(name) else _MOST_ODDNESS
    return not re.fullmatch(r"(?i)[0-9a-f]+", name) and _oddness([name]) < most_oddness


def _oddness(names: list[str]) -> float:
    words = [piece.lower() for name in names for piece in PIECE.findall(name) if not piece.isdigit()]
    rare = sum(word[at : at + 2] not in _COMMON_PAIRS for word in words for at in range(len(word) - 1))
    seams = sum(len(PIECE.findall(name)) - 1 for name in names)
    return (rare + seams) / max(seams + sum(len(word) - 1 for word in words), 1)


def _has_a_word(run: str) -> bool:
    parts = re.findall(r"(?<![A-Za-z0-9])[A-Z]?[a-z]{5,}(?![A-Za-z0-9])", run)
    return any(_oddness([part]) == 0 for part in parts)
