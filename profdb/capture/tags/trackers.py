"""The settings and the link of the experiment trackers that the script has running. No server is asked."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any


def _hydra() -> dict[str, Any]:
    module = sys.modules.get("hydra.core.hydra_config")
    if not (module and module.HydraConfig.initialized()):
        return {}
    hydra, omegaconf = module.HydraConfig.get(), sys.modules["omegaconf"].OmegaConf
    folder = Path(hydra.runtime.output_dir)
    # Interpolations stay as they are written, since they can read secrets from the environment.
    settings = hydra.output_subdir and omegaconf.load(folder / hydra.output_subdir / "config.yaml")
    return {**(omegaconf.to_container(settings, resolve=False) if settings else {}), "hydra.folder": folder}


def _mlflow() -> dict[str, Any]:
    mlflow = sys.modules.get("mlflow")
    if not (mlflow and (run := mlflow.active_run())):
        return {}
    server, info = mlflow.get_tracking_uri(), run.info
    is_local = server.startswith(("/", "file:", "sqlite:"))
    return {
        **(mlflow.get_run(info.run_id).data.params if is_local else {}),
        "mlflow.run": info.run_id,
        "mlflow.name": info.run_name,
        "mlflow.url": mlflow_link(server, info.experiment_id, info.run_id),
    }


def mlflow_link(server: str, experiment: object, run: str) -> str:
    """A local store's page is where `mlflow ui` serves it."""
    home = server.rstrip("/") if server.startswith(("http://", "https://")) else "http://localhost:5000"
    return f"{home}/#/experiments/{experiment}/runs/{run}"


def _wandb() -> dict[str, Any]:
    run = getattr(sys.modules.get("wandb"), "run", None)
    if not run or run.disabled:
        return {}
    settings = {key: value for key, value in run.config.as_dict().items() if key != "_wandb"}
    return settings | {
        "wandb.run": run.id,
        "wandb.name": run.name,
        "wandb.url": None if run.offline else run.url,
    }


ALL = {"Hydra": _hydra, "MLflow": _mlflow, "Weights & Biases": _wandb}
