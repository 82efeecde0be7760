"""Tags from the scalars of a run's `config.json` or `hparams.yaml`."""

import json
import posixpath
from collections.abc import Iterator

from profdb.ingest.files import File
from profdb.model import limits
from profdb.model.problems import Problem
from profdb.model.tags import tag_text
from profdb.model.text import decode, storable

_NAMES = ("config.json", "config.yaml", "hparams.json", "hparams.yaml")


def config_tags(files: list[File]) -> tuple[dict[str, str], list[Problem]]:
    """Only the files nearest the run's top count: checkpoints further down hold configs of their own."""
    configs = [file for file in files if posixpath.basename(file.path) in _NAMES]
    top = min((file.path.count("/") for file in configs), default=0)
    tags, problems = dict[str, str](), []
    for file in configs:
        if file.path.count("/") == top:
            try:
                tags |= dict(_scalars(_parsed(file)))
            except (OSError, ValueError, RecursionError) as error:
                message = f"gave no tags: {' '.join(str(error).split())[:200]}."
                problems.append(Problem(file.path, "warning", "bad_config", message))
    return tags, problems


def _parsed(file: File) -> object:
    if file.size_bytes > limits.CONFIG_BYTES:
        raise ValueError(f"it is larger than {limits.CONFIG_BYTES // 10**6} MB")
    with file.open() as raw:
        text = decode(raw.read())
    # Numbers stay as they are written, so that `1e-4` can be selected as `1e-4`.
    if file.path.endswith(".json"):
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    import yaml

    try:
        # This loader builds only strings, lists and maps, whatever Python tags the file has.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(error) from error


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
