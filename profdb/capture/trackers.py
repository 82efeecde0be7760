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
    server, page = mlflow.get_tracking_uri(), f"#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
    url = f"{server.rstrip('/')}/{page}" if server.startswith(("http://", "https://")) else None
    return {"mlflow.run": run.info.run_id, "mlflow.name": run.info.run_name, "mlflow.url": url}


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


ALL = (_hydra, _mlflow, _wandb)
