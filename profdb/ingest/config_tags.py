"""Tags from the scalars of a run's `config.json` or `hparams.yaml`."""

import json
import posixpath
from collections.abc import Iterator

from profdb.ingest.files import File
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.problems import Problem
from profdb.model.tags import is_secret, tag_text
from profdb.model.text import decode, listed, storable

_NAMES = ("config.json", "config.yaml", "hparams.json", "hparams.yaml")


def config_tags(files: list[File]) -> tuple[dict[str, str], list[Problem]]:
    """Only the files nearest the run's top count: checkpoints further down hold configs of their own."""
    configs = [file for file in files if posixpath.basename(file.path) in _NAMES and not file.fault]
    top = min((file.path.count("/") for file in configs), default=0)
    tags, problems = dict[str, str](), []
    for file in configs:
        if file.path.count("/") == top:
            try:
                settings = dict(_scalars(_parsed(file)))
            except (ReadError, ValueError, RecursionError) as error:
                message = f"gave no tags: {' '.join(str(error).split())[:200].removesuffix('.')}."
                problems.append(Problem(file.path, "warning", "bad_config", message))
                continue
            if secrets := [key for key, value in settings.items() if is_secret(key, value)]:
                message = f"has what may be secrets, so no tags came from {listed(secrets, 'setting')}."
                problems.append(Problem(file.path, "info", "secret", message))
            tags |= {key: settings[key] for key in settings if not is_secret(key, settings[key])}
    return tags, problems


def _parsed(file: File) -> object:
    if file.size_bytes > limits.CONFIG_BYTES:
        raise ValueError(f"it is larger than {limits.CONFIG_BYTES // 10**6} MB")
    text = decode(b"".join(file.source().blocks(most_bytes=limits.CONFIG_BYTES)))
    # Numbers stay as they are written, so that `1e-4` can be selected as `1e-4`.
    if file.path.endswith(".json"):
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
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
