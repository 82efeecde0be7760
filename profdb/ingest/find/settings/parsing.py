"""From a file of settings to flat keys and their text."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from profdb.ingest.find.files import File
from profdb.model import limits
from profdb.model.tags import tag_text
from profdb.model.text import decode, storable


class Found(NamedTuple):
    path: str
    read: Callable[[], dict[str, str]]
    # How many more of its kind were passed over.
    others: int = 0


def nearest_the_top(files: list[File]) -> list[File]:
    """Checkpoints further down hold configs of their own."""
    top = min((file.path.count("/") for file in files), default=0)
    return [file for file in files if file.path.count("/") == top]


def text_of(file: File) -> str:
    if file.size_bytes > limits.CONFIG_BYTES:
        raise ValueError(f"it is larger than {limits.CONFIG_BYTES // 10**6} MB")
    return decode(b"".join(file.source().blocks(most_bytes=limits.CONFIG_BYTES))) if file.size_bytes else ""


def from_json(text: str | bytes) -> Any:
    # Numbers stay as they are written, so that `1e-4` can be selected as `1e-4`.
    return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)


def parsed(file: File) -> dict[str, Any]:
    settings = (from_json if file.path.endswith(".json") else _from_yaml)(text_of(file))
    return settings if isinstance(settings, dict) else {}


def scalars(settings: object) -> dict[str, str]:
    return dict(_scalars(settings))


def _from_yaml(text: str) -> Any:
    import yaml

    try:
        # This loader builds only strings, lists and maps, whatever Python tags the file has.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"it is no valid YAML{f' at line {mark.line + 1}' if mark else ''}") from error


def _scalars(config: object) -> Iterator[tuple[str, str]]:
    pending, visited = [("", config)], 0
    while pending:
        key, value = pending.pop()
        if (visited := visited + 1) > limits.CONFIG_VALUES:
            raise ValueError(f"it has more than {limits.CONFIG_VALUES:,} values")
        if isinstance(value, dict):
            pending += [(f"{key}.{name}" if key else name, item) for name, item in reversed(value.items())]
        elif key and isinstance(value, str | bool) and value not in ("", "null", "~"):
            yield storable(key), storable(tag_text(value))
