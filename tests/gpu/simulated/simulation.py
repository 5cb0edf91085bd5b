"""Short runs on the simulated GPU."""

import os

from program import settings, shardseg

RECIPE = {
    "data.patch": [8, 12, 8],
    "data.batch": 2,
    "data.validation": 0,
    "model.widths": [8, 12],
    "train.steps": 3,
}


def simulating(**values):
    return {"env": os.environ | {f"SIMULATED_{name.upper()}": str(value) for name, value in values.items()}}


def train(data, run, changes, **options):
    return shardseg("train", "--data", data, "--out", run, *settings(RECIPE | changes), **options)
