"""Takes a user's PyTorch module in, and gives its trained weights back. PyTorch is imported only here."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shardseg_exchange.files import ExchangeError, Tensors, read_safetensors, write_safetensors
from shardseg_exchange.model import model_file

from ._calls import call
from .arrays import PathLike
from .errors import InputError

GRAPH_KEY = "shardseg.graph"
# The module's names that are not the graph's own: each with the graph's tensor that it stands for.
NAMES_KEY = "shardseg.torch_names"
UNUSED = "unused/"
NUMBERED = "layer/"  # A layer that has no module of its own to be named after.
# Two sizes show what depends on the size. Neither is computed.
TRIAL_SIZES = ((128, 128, 128), (192, 256, 320))


def _warn_of_frozen_layers(module: Any, tensor_names: dict[str, str]) -> None:
    frozen = {name for name, tensor in module.named_parameters() if not tensor.requires_grad}
    layers = sorted({tensor_names[name].rpartition(".")[0] for name in frozen & set(tensor_names)})
    if layers:
        remedy = f"To keep those layers, set model.freeze={json.dumps(layers)}."
        warnings.warn(f"requires_grad is not carried over. {remedy}", stacklevel=3)


def from_torch(module: Any, path: PathLike, channels: int = 1, *, patch: Sequence[int] | None = None) -> Path:
    """Writes the module's graph and weights as a file for `model.init`. The module itself is not changed.

    It takes [N, channels, D, H, W], and returns one tensor of logits.
    Give a `patch` if it takes only that size.
    """
    from ._torch_trace import trace

    first, *others = [trace(module, channels, size) for size in ([patch] if patch else TRIAL_SIZES)]
    if any(other.layers != first.layers for other in others):
        raise InputError(
            "The module's layers depend on the size of its input. Give `patch`, and train on that."
        )
    graph = {"version": 1, "layers": first.layers, "outputs": [first.output]}
    graph = call("check_graph", {"graph": graph, "channels": channels, "outputs": first.outputs})
    _warn_of_frozen_layers(module, first.tensor_names)

    tensors: Tensors = {}
    names = {}
    for name, tensor in module.state_dict().items():
        stored = first.tensor_names.get(name, UNUSED + name)
        if name.endswith("num_batches_tracked") or not hasattr(tensor, "shape"):
            continue
        tensors[stored] = tensor.detach().float().cpu().numpy()
        if stored != name:
            names[name] = stored
    write_safetensors(Path(path), tensors, {GRAPH_KEY: json.dumps(graph), NAMES_KEY: json.dumps(names)})
    return Path(path)


def _read(file: Path) -> tuple[Tensors, dict[str, str]]:
    try:
        return read_safetensors(file)
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. Name a finished run, or a model file."
        ) from None
    except ExchangeError as error:
        raise InputError(str(error)) from None


def _first_file(file: Path) -> Path | None:
    """What model.init named, in the run that holds this model."""
    config = file.with_name("config.json")
    named = json.loads(config.read_bytes()).get("model", {}).get("init") if config.is_file() else None
    return Path(named) if named and Path(named).is_file() else None


def state_dict(model: PathLike, init: PathLike | None = None) -> dict[str, Any]:
    """The weights of a run or a model file, for `module.load_state_dict`.

    Second names, and tensors that the module never uses, come from the file that `from_torch` wrote.
    Give that as `init`, unless the run began with it and it has not moved.
    """
    import torch

    file = model_file(model)
    tensors, metadata = _read(file)
    originals = tensors
    if NAMES_KEY not in metadata and (start := init or _first_file(file)):
        originals, metadata = _read(Path(start))
    names: dict[str, str] = json.loads(metadata.get(NAMES_KEY, "{}"))
    found = {name: values for name, values in originals.items() if name.startswith(UNUSED)} | tensors
    unnamed = {name for name in tensors if name.startswith(NUMBERED)} - set(names.values())
    if unmatched := unnamed | (set(names.values()) - set(found)):
        raise InputError(
            f"{file} and the module's names disagree on {min(unmatched)}. "
            "Give `init` the file that from_torch wrote for this network."
        )
    own = {name: values for name, values in tensors.items() if not name.startswith((NUMBERED, UNUSED))}
    renamed = {name: found[stored] for name, stored in names.items()}
    return {name: torch.from_numpy(values) for name, values in (own | renamed).items()}
