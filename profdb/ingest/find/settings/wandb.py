"""A run of Weights & Biases. Its log is the only file that offline runs write too, and it has the settings."""

import os
import posixpath
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from profdb.capture.secrets.masking import masked_command
from profdb.capture.tags.context import LIBRARIES
from profdb.ingest.find.files import File
from profdb.ingest.find.settings.parsing import Found, from_json, parsed, scalars, text_of
from profdb.io import wire

# The log is LevelDB's: blocks of fragments, each with a checksum, a length and a kind.
_MAGIC, _BLOCK_BYTES, _FRAGMENT = b":W&B", 2**15, struct.Struct("<IHB")
_WHOLE, _LAST = 1, 4
# Settings come first, and gigabytes of metrics can follow.
_READ_BYTES = 2**21
# Fields of `Record`.
_CONFIG, _RUN, _ENVIRONMENT = 5, 17, 26


def is_log(path: str) -> bool:
    return re.search(r"(^|/)run-[^/]+\.wandb$", path) is not None


def find(files: list[File]) -> list[Found]:
    """The folders are named `run-TIME-ID` and `offline-run-TIME-ID`."""
    logs = [file for file in files if is_log(file.path)]
    if not logs:
        return []
    log = max(logs, key=lambda file: re.findall(r"run-(\d{8}_\d{6})-", file.path))
    folder = posixpath.join(posixpath.dirname(log.path), "files/")
    beside = {file.path.removeprefix(folder): file for file in files if file.path.startswith(folder)}
    return [Found(log.path, partial(_tags, log, beside), len(logs) - 1)]


class _Message:
    def __init__(self, content: bytes) -> None:
        self.parts: dict[int, list[bytes]] = defaultdict(list)
        for field in wire.fields(content, 0, len(content)):
            if field.wire_type == wire.DELIMITED:
                self.parts[field.number].append(content[field.content : field.end])

    def messages(self, number: int) -> list["_Message"]:
        return list(map(_Message, self.parts[number]))

    def texts(self, number: int) -> list[str]:
        return [each.decode(errors="replace") for each in self.parts[number]]

    def text(self, number: int) -> str:
        return "".join(self.texts(number)[-1:])


def _tags(log: File, beside: dict[str, File]) -> dict[str, str]:
    settings: dict[str, Any] = {}
    # Before the log had a record for the environment, only this file had it.
    facts = _metadata(parsed(beside["wandb-metadata.json"])) if "wandb-metadata.json" in beside else {}
    for record in map(_Message, _records(log)):
        runs = record.messages(_RUN)
        for config in [*(each for run in runs for each in run.messages(4)), *record.messages(_CONFIG)]:
            for item in config.messages(1):
                key = item.text(1) or ".".join(item.texts(2))
                settings[key] = from_json(item.text(16) or "null")
        for stated in (*map(_run, runs), *map(_environment, record.messages(_ENVIRONMENT))):
            facts |= scalars(stated)
    if "requirements.txt" in beside:
        pinned = re.findall(r"^([\w.-]+)==(\S+)", text_of(beside["requirements.txt"]), re.MULTILINE)
        versions = {name.lower().replace("-", "_"): version for name, version in pinned}
        facts |= {f"version.{name}": versions[name] for name in LIBRARIES if name in versions}
    return scalars({key: value for key, value in settings.items() if not key.startswith("_wandb")}) | facts


def _run(run: _Message) -> dict[str, Any]:
    entity, project, name = (quote(run.text(number), safe="") for number in (2, 3, 1))
    server = os.environ.get("WANDB_BASE_URL", "https://wandb.ai").replace("//api.", "//").rstrip("/")
    return {
        "wandb.run": run.text(1),
        "wandb.name": run.text(8),
        "wandb.url": entity and project and f"{server}/{entity}/{project}/runs/{name}",
        "git.commit": _commit(run, 21),
    }


def _commit(message: _Message, number: int) -> str:
    return "".join(git.text(2) for git in message.messages(number)[:1])


def _environment(stated: _Message) -> dict[str, str]:
    git = {"commit": _commit(stated, 9)}
    script = stated.text(7) or stated.text(6)
    return _metadata(
        {
            "python": stated.text(2),
            "args": stated.texts(5),
            "codePath": script,
            "git": git,
            "gpu": stated.text(18),
        }
    )


def _metadata(stated: dict[str, Any]) -> dict[str, str]:
    flat, words = scalars(stated), stated.get("args")
    script = flat.get("codePath") or flat.get("program")
    return scalars(
        {
            "version.python": flat.get("python", "").rpartition(" ")[2],
            "git.commit": flat.get("git.commit"),
            "device": flat.get("gpu"),
            "command": script
            and masked_command([script, *map(str, words if isinstance(words, list) else ())]),
        }
    )


def _records(log: File) -> Iterator[bytes]:
    """The log of a run that goes on can end inside a record."""
    content = next(log.source().blocks(_READ_BYTES), b"")
    if content and not content.startswith(_MAGIC):
        raise ValueError("it is no log of Weights & Biases")
    # The file's header is as long as a fragment's.
    at, record = _FRAGMENT.size, b""
    while at + _FRAGMENT.size <= len(content):
        if (room := -at % _BLOCK_BYTES) and room < _FRAGMENT.size:
            at += room
            continue
        _, length, kind = _FRAGMENT.unpack_from(content, at)
        at += _FRAGMENT.size + length
        record += content[at - length : at]
        if kind in (_WHOLE, _LAST) and at <= len(content):
            yield record
            record = b""
