"""What `model.safetensors` holds."""

import json
from copy import deepcopy
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

import numpy as np

from .files import ExchangeError, Json, PathLike, Tensors, read_safetensors, write_safetensors
from .graph import Graph
from .network import Layer, Network, build_layers
from .unet_graph import unet_graph

FORMAT_VERSION = 1  # Of a U-Net, which its `model` keys describe in full.
GRAPH_FORMAT_VERSION = 2  # Of any other network.
INSTANCES_FORMAT_VERSION = 3  # Of any network of instances.
INSTANCE_OUTPUTS = 8
METADATA_KEY = "shardseg"
PLAIN_FIELDS = ("output", "patch", "channels", "labels", "preprocessing")
# Of an import. A model of 6 mm meets scans of 0.3 mm, and a wrong unit is mostly off by 1000.
MAX_SHRINKING = 32


@dataclass
class Model:
    network: Network
    output: str  # "softmax" or "sigmoid"
    patch: list[int]
    channels: int
    labels: Json
    preprocessing: Json | None
    weights: Tensors = field(repr=False)
    stored: Json = field(default_factory=dict, repr=False, compare=False)  # The description in its file.

    def regions(self) -> list[Json]:
        """What each sigmoid output stands for: its classes, and the one that it `paints`."""
        if self.labels.get("instances"):
            return [{"classes": [1], "paints": 1}]  # By the first output. The others tell objects apart.
        each = [{"classes": [c], "paints": c} for c in range(1, len(self.labels["values"]))]
        return list(self.labels.get("regions") or each)

    def outputs(self) -> int:
        if self.labels.get("instances"):
            return INSTANCE_OUTPUTS
        return len(self.labels["values"] if self.output == "softmax" else self.regions())

    def is_unet(self) -> bool:
        return self.stored.get("version") not in (GRAPH_FORMAT_VERSION, INSTANCES_FORMAT_VERSION)

    def layers(self) -> list[Layer]:
        """A U-Net's blocks. `graph` serves every network."""
        if not self.is_unet():
            raise ExchangeError("This network is no U-Net. Use the model's graph() in place of layers().")
        return build_layers(self.network, self.channels, self.outputs())

    def _stored_graph_holds(self) -> bool:
        """A program may reshape a U-Net that it has loaded, through `network` or the labels."""
        if not self.is_unet() or "graph" not in self.stored:
            return not self.is_unet()
        loaded = _described(self.stored, {})
        return (loaded.network, loaded.channels, loaded.outputs()) == (
            self.network,
            self.channels,
            self.outputs(),
        )

    def graph(self) -> Graph:
        stored = (
            self.stored["graph"] if self._stored_graph_holds() else unet_graph(self.layers(), self.network)
        )
        return Graph.read(stored, self.channels)

    def description(self) -> str:
        """All but the weights, as JSON."""
        network = {"version": FORMAT_VERSION, "model": asdict(self.network)}
        if self._stored_graph_holds():
            network = {key: self.stored[key] for key in ("version", "model", "graph")}
        if "in_one_piece" in self.stored and self.labels == self.stored["labels"]:
            network["in_one_piece"] = self.stored["in_one_piece"]
        if "decoding" in self.stored:
            network["decoding"] = self.stored["decoding"]
        return json.dumps(network | {key: getattr(self, key) for key in PLAIN_FIELDS}, allow_nan=False)

    def check(self) -> None:
        """Raises ValueError unless the weights are those of the network, and the patch fits it."""
        graph = self.graph()
        if {head.channels for head in graph.outputs} != {self.outputs()}:
            raise ValueError(f"the labels call for {self.outputs()} outputs, which the graph does not have")
        wanted = graph.tensor_shapes()
        for name in sorted(wanted.keys() | self.weights.keys()):
            found = self.weights[name].shape if name in self.weights else "missing"
            if found != wanted.get(name):
                raise ValueError(f"{name} is {found}, and should be {wanted.get(name, 'absent')}")
            if not np.isfinite(self.weights[name]).all():
                raise ValueError(f"{name} is not finite")
        stride = self.network.total_stride() or [1, 1, 1]
        if len(self.patch) != 3 or any(
            size < 1 or size % step for size, step in zip(self.patch, stride, strict=True)
        ):
            raise ExchangeError(
                f"The patch {self.patch} does not fit the network. Use multiples of {stride}."
            )


def _described(description: Json, weights: Tensors) -> Model:
    """The lists of `network` are empty where the graph is the user's own."""
    own = deepcopy({key: description[key] for key in ("model", *PLAIN_FIELDS)})
    settings = own.pop("model")
    keys = [key.name for key in fields(Network) if settings.get(key.name, "auto") != "auto"]
    network = replace(Network([], [], [], [], []), **{key: settings[key] for key in keys})
    return Model(network, weights=weights, stored=description, **own)


def model_file(path: PathLike) -> Path:
    return Path(path) / "model.safetensors" if Path(path).is_dir() else Path(path)


def load_model(path: PathLike) -> Model:
    """`path` is a model file, or a run's folder."""
    file = model_file(path)
    weights, metadata = read_safetensors(file)
    if METADATA_KEY not in metadata:
        raise ExchangeError(f"{file} has tensors, but does not describe a shardseg model. Import it first.")
    try:
        found = json.loads(metadata[METADATA_KEY])
        if found["version"] not in (FORMAT_VERSION, GRAPH_FORMAT_VERSION, INSTANCES_FORMAT_VERSION):
            raise ExchangeError(f"{file} has model format {found['version']}. Upgrade shardseg-exchange.")
        model = _described(found, weights)
        model.check()
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ExchangeError(f"{file} is damaged: {error}. Copy it again.") from error
    return model


def save_model(model: Model, path: PathLike) -> None:
    model.check()
    write_safetensors(Path(path), model.weights, {METADATA_KEY: model.description()})
