"""A run of MLflow, from its file store or from its SQLite database."""

import os
import posixpath
import re
from functools import partial
from pathlib import Path

from profdb.capture.tags.trackers import mlflow_link
from profdb.ingest.find.files import File, local_file
from profdb.ingest.find.settings.parsing import Found, parsed, scalars, text_of

_DATABASE = "mlflow.db"
_RUN_FOLDER = re.compile(r"(?:^|/)([0-9a-f]{32})/(?:meta\.yaml$|params/|tags/|artifacts/)")
_ARTIFACT = re.compile(r"(.*)/mlruns/\w+/([0-9a-f]{32})/artifacts/")
_GIT_TAGS = {"mlflow.source.git.commit": "git.commit", "mlflow.source.git.branch": "git.branch"}


def is_part(path: str) -> bool:
    return posixpath.basename(path) == _DATABASE or re.search(r"(^|/)(params|tags)/", path) is not None


def find(files: list[File]) -> list[Found]:
    folders = {file.path.partition("params/")[0] for file in files if re.search("(^|/)params/", file.path)}
    folders |= {file.path.partition("tags/")[0] for file in files if re.search("(^|/)tags/mlflow", file.path)}
    paths = {f"{folder}meta.yaml" for folder in folders}
    if metas := [file for file in files if file.path in paths]:
        latest = max(metas, key=lambda file: file.modified_ns)
        return [Found(latest.path, partial(_from_folder, latest, files), len(metas) - 1)]
    for file in files:
        # The artifacts of a run lie in a folder named by its id, and the database lies beside `mlruns`.
        if (artifact := _ARTIFACT.match(file.location)) and (path := Path(artifact[1], _DATABASE)).is_file():
            database = local_file(os.fspath(path), _DATABASE, path.stat())
            return [Found(_DATABASE, partial(_from_database, database, artifact[2]))]
    ids = (found[1] for file in files if (found := _RUN_FOLDER.search(file.path)))
    databases = [file for file in files if posixpath.basename(file.path) == _DATABASE]
    return [Found(file.path, partial(_from_database, file, next(ids, None))) for file in databases[:1]]


def _from_folder(meta: File, files: list[File]) -> dict[str, str]:
    def values(kind: str) -> dict[str, str]:
        folder = f"{meta.path.removesuffix('meta.yaml')}{kind}/"
        own = {file.path.removeprefix(folder): file for file in files if file.path.startswith(folder)}
        return {key: text_of(file) for key, file in own.items() if kind == "params" or key in _GIT_TAGS}

    stated = scalars(parsed(meta))
    if not (run := stated.get("run_id") or stated.get("run_uuid")):
        return {}
    return _tags(stated.get("experiment_id"), run, stated.get("run_name"), values("params"), values("tags"))


def _from_database(file: File, run: str | None) -> dict[str, str]:
    from profdb.io import sqlite

    with sqlite.opened(file.source()) as database:
        runs = [row for row in database.rows("runs", "experiment_id run_uuid name?") if run in (None, row[1])]
        if len(runs) != 1:
            raise ValueError(f"it holds {len(runs)} runs that these profiles could be from")
        experiment, own, name = runs[0]
        params, tags = (
            {str(key): value for of, key, value in database.rows(table, "run_uuid key value?") if of == own}
            for table in ("params", "tags")
        )
    return _tags(experiment, own, name, params, tags)


def _tags(
    experiment: object, run: str, name: str | None, params: dict[str, str], tags: dict[str, str]
) -> dict[str, str]:
    link = mlflow_link(os.environ.get("MLFLOW_TRACKING_URI", ""), experiment, run)
    git = {ours: tags.get(theirs) for theirs, ours in _GIT_TAGS.items()}
    return scalars(params | git | {"mlflow.run": run, "mlflow.name": name, "mlflow.url": link})
