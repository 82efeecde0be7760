"""Hydra, MLflow and Weights & Biases around a script: tracked.py SCRIPT [KEY=VALUE]..., beside a conf.yaml."""

import runpy
import sys
from pathlib import Path

import hydra
import mlflow
import wandb
from omegaconf import OmegaConf

script = sys.argv.pop(1)


@hydra.main(version_base=None, config_path=str(Path.cwd()), config_name="conf")
def main(config):
    with wandb.init(project="demo", entity="team", name="sun", config=OmegaConf.to_container(config)) as run:
        # This record spans several blocks of the log.
        run.config.update({"notes": ["x" * 100] * 1000, "late": 5})
        with mlflow.start_run(run_name="owl"):
            mlflow.log_params({"optimizer/beta": 0.9})
            mlflow.log_text("loss", "log.txt")
            if script != "-":
                sys.argv = [script, "9"]
                runpy.run_path(script)


main()
