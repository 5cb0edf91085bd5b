"""Trains and runs 3D segmentation networks on files and arrays. docs/python.md is the manual."""

from ._calls import rank, ranks, stop
from .arrays import Volume
from .errors import Error, InputError, Stopped
from .model import Model, Prediction, load, predict
from .scoring import evaluate
from .torch_models import from_torch, state_dict
from .training import Run, plan, train

__version__ = "0.1.0"
__all__ = [
    "Error",
    "InputError",
    "Model",
    "Prediction",
    "Run",
    "Stopped",
    "Volume",
    "evaluate",
    "from_torch",
    "load",
    "plan",
    "predict",
    "rank",
    "ranks",
    "state_dict",
    "stop",
    "train",
]
