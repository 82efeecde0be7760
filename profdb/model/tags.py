"""Tags: facts about a run, as text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import starmap

from profdb.model.errors import ProfdbError
from profdb.model.text import storable

Tags = Mapping[str, object] | None

# These match a key as lower-case words: `hf_token`, `hfToken` and `HF.TOKEN` are all `hf token`.
_SECRET_KEY = re.compile(
    r"(pass(word|wd|phrase)|secret|credential|(api|access|private|auth|license) ?key|authorization|cookie)s?\b"
    r"|\b(pass|pwd|pat|auth|creds|bearer|dsn|webhook( url)?|connection string)$"
    r"|\b(account|app|client|encryption|master|service|session|signing|ssh|subscription) key$"
    r"|\b(anthropic|aws|azure|comet|gcp|gemini|hf|neptune|openai|wandb) key$"
    r"|(access|api|auth|bearer|ci|git(hub|lab)|hf|hub|huggingface|refresh|session) ?tokens?\b"
)
# A tokenizer's settings are tokens too, and a model has many `…_token` options.
_TOKEN_KEY = re.compile(r"token( (value|string))?$")
_VOCABULARY_KEY = re.compile(
    r"\b([abe]o[a-z]|pad|unk|sep|cls|mask|start|end|stop|special|image|video|audio|per|next|first|last) token$"
)
_HARMLESS_VALUE = re.compile(r"true|false|none|yes|no", re.IGNORECASE)
# A small number is a count of tokens.
_TOKEN_VALUE = re.compile(r"(?!\d{1,13}$)[\w.~+/=:|-]{6,}")
# A setting inside a command line: `key=value`, `--key=value` or `--key value`.
_ARGUMENT = re.compile(
    r"""(?<![\w.-])(?:([\w.-]{1,100})=|(--[\w.-]{1,100}) +(?!-))['"]?(?=([^\s'"]{1,200}))"""
)
_SECRET_VALUE = re.compile(
    # A password in a URL, or a token in place of its user.
    r"://([^/\s:@]{0,200}:[^\s@]{1,500}|[\w-]{20,200})@"
    r"|(?i:(password|passwd|pwd|secret|(api|access|account)[_-]?key|\bsig(nature)?|"
    r"((access|api|auth|hf|hub|security)[_-]?|[?&\s]|--)token)(=|\"\s*:\s*\")[^\s&\"]{3})"
    r"|(?i:\bbearer +[\w.~+/-]{16})|-----BEGIN [A-Z ]{0,30}PRIVATE KEY"
    r"|hooks\.slack\.com/services/|discord(app)?\.com/api/webhooks/"
    # The formats of Hugging Face, GitHub, GitLab, Weights & Biases, OpenAI, Slack, Databricks, AWS and Google.
    r"|\b(hf_[A-Za-z0-9]{30}|gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{20}|glpat-[\w-]{20}|wandb_v1_\w{20}"
    r"|sk-(proj-|ant-)[\w-]{20}|sk-[A-Za-z0-9]{20}|xox[abprs]-\w{8}|dapi[0-9a-f]{32}|A[KS]IA[0-9A-Z]{16}\b"
    r"|AIza[\w-]{35}|ya29\.[\w-]{20}|eyJ[\w-]{8,500}\.eyJ)"
)


@lru_cache(2**12)
def is_secret(key: str, value: str) -> bool:
    """Whether a setting must not become a tag, since tags reach pages and pull requests."""
    arguments = ((joined or spaced, its) for joined, spaced, its in _ARGUMENT.findall(value))
    return any(starmap(_is_named_as_secret, [(key, value), *arguments])) or bool(_SECRET_VALUE.search(value))


def _is_named_as_secret(key: str, value: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", key)).lower()
    if _SECRET_KEY.search(words):
        return not _HARMLESS_VALUE.fullmatch(value)
    return bool(
        _TOKEN_KEY.search(words) and not _VOCABULARY_KEY.search(words) and _TOKEN_VALUE.fullmatch(value)
    )


def checked_tags(tags: Tags) -> dict[str, str]:
    if not all(tags or ()):
        raise ProfdbError("A tag needs a key.")
    return {storable(key): storable(tag_text(value)) for key, value in (tags or {}).items()}


def tag_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
