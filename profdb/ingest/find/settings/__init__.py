"""Tags from what lies beside a run's profiles: its configuration, and the folders of experiment trackers."""

from collections.abc import Callable

from profdb.ingest.find.files import File
from profdb.ingest.find.settings import configs, mlflow, wandb
from profdb.ingest.find.settings.parsing import Found
from profdb.model.errors import ReadError
from profdb.model.problems import Problem
from profdb.model.tags import is_secret
from profdb.model.text import listed

# Where two state one key, the later one holds.
_FINDERS: tuple[Callable[[list[File]], list[Found]], ...] = (
    mlflow.find,
    wandb.find,
    configs.find_hydra,
    configs.find_plain,
    configs.find_context,
)


def config_tags(files: list[File]) -> tuple[dict[str, str], list[Problem]]:
    readable = [file for file in files if not file.fault]
    tags, problems = dict[str, str](), []
    for found in (each for find in _FINDERS for each in find(readable)):
        try:
            settings = found.read()
        except (ReadError, ValueError, RecursionError) as error:
            message = f"gave no tags: {' '.join(str(error).split())[:200].removesuffix('.')}."
            problems.append(Problem(found.path, "warning", "bad_config", message))
            continue
        if found.others:
            message = f"gave the tags, as the latest of {found.others + 1} tracked runs in this folder."
            problems.append(Problem(found.path, "info", "several_configs", message))
        if secrets := [key for key, value in settings.items() if is_secret(key, value)]:
            message = f"has what may be secrets, so no tags came from {listed(secrets, 'setting')}."
            problems.append(Problem(found.path, "info", "secret", message))
        tags |= {key: settings[key] for key in settings if not is_secret(key, settings[key])}
    return tags, problems


def may_give_tags(path: str) -> bool:
    """For the files that do not look like text."""
    return wandb.is_log(path) or mlflow.is_part(path)
