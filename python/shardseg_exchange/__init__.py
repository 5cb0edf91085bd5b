"""Moves models between shardseg and other programs. `shardseg_exchange.pytorch` has the PyTorch module."""

from .files import ExchangeError
from .graph import Graph
from .importers.dynunet import import_dynunet, import_membrain
from .importers.nnunet import import_nnunet
from .model import Model, load_model, save_model
from .network import Network

__all__ = [
    "ExchangeError",
    "Graph",
    "Model",
    "Network",
    "import_dynunet",
    "import_membrain",
    "import_nnunet",
    "load_model",
    "save_model",
]
