"""Masking whatever may be a secret. Tags and lines of code reach pages and pull requests.

A value is kept only if it is plainly harmless: it is made of words, numbers and short names, and nothing
before it announces a secret. The first half catches generated keys under any name, and the second half
passwords that look like words. Masking a text again changes nothing.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from functools import lru_cache

from .generated import PIECE, without_generated

MASK = "***"

# These match a name as lower-case words: `hf_token`, `hfToken` and `HF.TOKEN` are all `hf token`.
_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase|code)|secret|credential|(api|access|private|auth|license) ?key|authorization|cookie)s?\b"
    r"|\b(pass|pwd?|pat|auth|creds?|bearer|dsn|jwt|otp|webhook( url)?|connection string)$"
    r"|\b(account|app|client|encryption|master|service|session|signing|ssh|subscription) key$"
    r"|\b(anthropic|aws|azure|comet|gcp|gemini|hf|neptune|openai|wandb) ?key$"
    r"|(access|api|auth|bearer|ci|git(hub|lab)|hf|hub|huggingface|refresh|session) ?tokens?\b"
)
_TOKEN_NAME = re.compile(r"token( (value|string))?$")
# These announce a secret in one program, and a column, a word of a vocabulary or a partition in another.
_DOUBTFUL_NAME = re.compile(
    r"\b([abe]o[a-z]|pad|unk|sep|cls|mask|start|end|stop|special|image|video|audio|per|next|first|last) token$"
    r"|\b(keys?|login|sig(nature)?)$"
)
_DOUBTFUL_OPTIONS = ("-p", "-k")
_EVERYDAY_WORD = re.compile(r"([A-Za-z]+-)?([Tt]oken|[Pp]ass|[Kk]eys?|[Ss]ignature)\.?")
# The values of these are digests and ids, which look like keys.
_ID_NAME = re.compile(
    r"\b(commit|branch|revision|sha|hash|checksum|digest|run|(run|job) id)$|^version\b|^(wandb|mlflow) url$"
)

_SWITCH = re.compile(r"(?i:true|false|none|null|yes|no)|\$[A-Z_]+|\$\{[\w.:]+\}|\*\*\*|")
# A small number is a count of tokens, and what has brackets is in a vocabulary.
_NO_TOKEN = re.compile(r".{0,5}|\d{1,13}|<.*>|\[[A-Z]+\]")
_PLAIN_WORDS = re.compile(r"[a-z_./,-]+")

_NAME = re.compile(r"[\w.-]+")
_QUOTE = r"""(?:\\?["']){0,5}"""
# After a name: `=value`, `": "value"`, ` value`, or a header's `: several words`.
_ITS_VALUE = re.compile(
    rf"""{_QUOTE}(?: *[=:] *| +)(?:\\?["']){{1,5}}(?P<quoted>[^"'\n]*?)(?:\\?["']|$)"""
    r"""|: +(?P<header>[^"'\n,}]+)"""
    rf"""|{_QUOTE}(?: *[=:] *|(?P<space> +)(?!-))(?P<word>[^\s"']+)"""
)
_LOGIN = re.compile(r"(?<=://)[^/\s:@]{0,200}:[^\s@]{1,500}(?=@)")
_USER_OPTION = re.compile(r"""((?<![\w-])(?:-u|--user|--proxy-user)[ =]['"]?[^\s:'"]{1,200}:)[^\s'"]+""")
_KNOWN_FORMAT = re.compile(
    r"(?s:-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*)"
    r"""|(?:(?<=hooks\.slack\.com/services/)|(?<=\.com/api/webhooks/))[^\s"']+"""
    # Hugging Face, GitHub, GitLab, Weights & Biases, OpenAI, Slack, Databricks, AWS and Google.
    r"|\b(?:hf_[A-Za-z0-9]{30}|gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{20}|glpat-[\w-]{20}|wandb_v1_\w{20}"
    r"|sk-(?:proj-|ant-)[\w-]{20}|sk-[A-Za-z0-9]{20}|xox[abprs]-\w{8}|dapi[0-9a-f]{32}|A[KS]IA[0-9A-Z]{16}"
    r"|AIza[\w-]{35}|ya29\.[\w-]{20}|eyJ[\w-]{8,500}\.eyJ)[\w.-]*"
)

_SYMBOL_PASSWORD = re.compile(r"(?<![^\s='\"])[\w!#$%^&*@?]{8,100}(?![^\s'\"])")

_STRING_OR_COMMENT = re.compile(r"""("{3}|'{3}|["'])(?P<string>(?:\\.|.)*?)(?:\1|$)|\#(?P<comment>.*)""")
_ASSIGNED_NAME = re.compile(r"""([\w.-]+)["']?\]?\s*(?::\s*str\s*)?(?:={1,2}|:)\s*[bfr]{0,2}$""")
_ASSIGNMENT_CHARACTERS = 100


def masked(text: str, name: str = "") -> str:
    """A value, or any text that may have settings inside. `name` is that of the setting, if it is one."""
    if _is_announced(name, text):
        return MASK
    text = _KNOWN_FORMAT.sub(MASK, _LOGIN.sub(MASK, _USER_OPTION.sub(rf"\1{MASK}", text)))
    if _ID_NAME.search(_words(name)) and not re.search(r"[\s=]", text):
        return text
    text = _SYMBOL_PASSWORD.sub(_unless_password, _without_announced(text))
    return without_generated(text, MASK)


def masked_command(words: Sequence[str]) -> str:
    """Word by word first, while it is still plain where a value with spaces or quotes ends."""
    kept = []
    for before, word in zip(["", *words], words):
        name, equals, value = word.partition("=")
        if equals and _NAME.fullmatch(name) and _is_announced(name, value):
            word = f"{name}={MASK}"
        is_value = _NAME.fullmatch(before) and not word.startswith("-") and not _is_prose(before, word)
        kept.append(MASK if is_value and _is_announced(before, word) else masked(word))
    return masked(
        " ".join(word if word.endswith(MASK) and " " not in word else shlex.quote(word) for word in kept)
    )


def masked_code(line: str) -> str:
    """A line of Python. Only its strings and its comment can hold a value."""
    parts, copied, follows_secret = [], 0, False
    for found in _STRING_OR_COMMENT.finditer(line):
        start, end = found.span("comment" if found["string"] is None else "string")
        code, text = line[copied : found.start()], line[start:end]
        follows_secret = follows_secret or _names_a_secret(code)
        assigned = _ASSIGNED_NAME.search(line[max(found.start() - _ASSIGNMENT_CHARACTERS, 0) : found.start()])
        if follows_secret and found["string"] and not _SWITCH.fullmatch(text):
            kept = MASK
        else:
            kept = masked(text, assigned[1] if assigned else "")
        # As in `os.environ.get("API_KEY", …)`.
        follows_secret = follows_secret or _names_a_secret(text)
        parts += [line[copied:start], kept]
        copied = end
    return "".join(parts) + line[copied:]


@lru_cache(2**12)
def _words(name: str) -> str:
    return " ".join(piece for piece in PIECE.findall(name) if not piece.isdigit()).lower()


def _names_a_secret(text: str) -> bool:
    return any(name != "pass" and _SECRET_NAME.search(_words(name)) for name in _NAME.findall(text))


def _is_announced(name: str, value: str) -> bool:
    words = _words(name)
    if _SECRET_NAME.search(words):
        return not _SWITCH.fullmatch(value)
    if _DOUBTFUL_NAME.search(words) or name in _DOUBTFUL_OPTIONS:
        return not (_SWITCH.fullmatch(value) or _NO_TOKEN.fullmatch(value) or _PLAIN_WORDS.fullmatch(value))
    return bool(_TOKEN_NAME.search(words)) and not (_SWITCH.fullmatch(value) or _NO_TOKEN.fullmatch(value))


def _is_prose(name: str, following: str) -> bool:
    """As in a commit's subject: `Add token dropping`, `Fuse the forward pass again`."""
    return bool(_EVERYDAY_WORD.fullmatch(name)) and not re.search(r"\d", following)


def _without_announced(text: str) -> str:
    parts, copied = [], 0
    for name in _NAME.finditer(text):
        # Any name at all would announce a value like this one.
        if name.start() < copied or not _is_announced(name[0], "Unknown-1"):
            continue
        found = _ITS_VALUE.match(text, name.end())
        if found and found.lastgroup and not (found["space"] and _is_prose(name[0], found["word"])):
            start, end = found.span(found.lastgroup)
            if _is_announced(name[0], text[start:end]):
                parts += [text[copied:start], MASK]
                copied = end
    return "".join(parts) + text[copied:]


def _unless_password(found: re.Match[str]) -> str:
    kinds = ("[a-z]", "[A-Z]", r"\d", "[!#$%^&*@?]")
    return MASK if all(re.search(kind, found[0]) for kind in kinds) else found[0]
