"""Plain files of settings: a script's own, Hydra's, and the one that a capture writes."""

import posixpath
from functools import partial

from profdb.capture.folder.files import CONTEXT_FILE
from profdb.ingest.find.files import HYDRA_FOLDER, File
from profdb.ingest.find.settings.parsing import Found, nearest_the_top, parsed, scalars

_NAMES = ("config.json", "config.yaml", "hparams.json", "hparams.yaml")
# These mark the `config.yaml` of Weights & Biases, which wraps each value.
_WANDB_KEYS = {"_wandb", "wandb_version"}


def find_plain(files: list[File]) -> list[Found]:
    return _found(
        [file for file in files if posixpath.basename(file.path) in _NAMES and not _is_hydras(file)]
    )


def find_hydra(files: list[File]) -> list[Found]:
    """Hydra names its folders by the time."""
    found = _found(list(filter(_is_hydras, files)))
    return [each._replace(others=len(found) - 1) for each in found[-1:]]


def find_context(files: list[File]) -> list[Found]:
    return _found([file for file in files if posixpath.basename(file.path) == CONTEXT_FILE])


def _is_hydras(file: File) -> bool:
    return f"/{file.path}".endswith(f"/{HYDRA_FOLDER}/config.yaml")


def _found(files: list[File]) -> list[Found]:
    return [Found(file.path, partial(_settings, file)) for file in nearest_the_top(files)]


def _settings(file: File) -> dict[str, str]:
    settings = parsed(file)
    if not _WANDB_KEYS.isdisjoint(settings):
        wrapped = {key: each for key, each in settings.items() if isinstance(each, dict) and key != "_wandb"}
        settings = {key: each.get("value") for key, each in wrapped.items()}
    return scalars(settings)
