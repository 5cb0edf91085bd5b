"""Trains, and logs every step and validation to MLflow. It also runs under mpirun.

usage: log_to_mlflow.py DATASET RUN [CONFIG]
"""

import sys

import mlflow
import shardseg


def log(line: dict[str, float]) -> None:
    step = int(line.pop("step"))
    mlflow.log_metrics(line, step=step)


data, out, *config = sys.argv[1:]
run = shardseg.train(data, out, *config, on_step=log, on_validation=log)
if shardseg.rank() == 0:
    for name in ("config.json", "report.html", "model.safetensors"):
        mlflow.log_artifact(str(run.folder / name))
    mlflow.end_run()
