"""Takes a user's PyTorch module in, and gives its trained weights back. PyTorch is imported only here."""

import json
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
# Two sizes show what depends on the size. Neither is computed.
TRIAL_SIZES = ((128, 128, 128), (192, 256, 320))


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


def state_dict(model: PathLike) -> dict[str, Any]:
    """The weights of a run or a model file, for `module.load_state_dict`.

    Second names, and tensors that the module never uses, come from the file that the run began with.
    """
    import torch

    file = model_file(model)
    tensors, metadata = _read(file)
    originals = tensors
    if NAMES_KEY not in metadata and (config := file.with_name("config.json")).is_file():
        start = Path(json.loads(config.read_bytes()).get("model", {}).get("init", ""))
        originals, metadata = _read(start) if start.is_file() else ({}, {})
    names: dict[str, str] = json.loads(metadata.get(NAMES_KEY, "{}"))
    renamed = {name: (originals | tensors)[stored] for name, stored in names.items()}
    own = {name: values for name, values in tensors.items() if not name.startswith(("layer/", UNUSED))}
    return {name: torch.from_numpy(values) for name, values in (own | renamed).items()}
