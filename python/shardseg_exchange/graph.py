"""A network as the graph that a model file stores. The PyTorch module and the ONNX export follow from it."""

from dataclasses import dataclass
from typing import Any

from .files import ExchangeError, Json

GRAPH_VERSION = 1
IMAGE = "image"
Sizes = tuple[int, ...]

_FILTER_KEYS = ("channels", "kernel", "stride", "dilation", "groups", "padding", "bias")
# What a stored layer of each kind spells out.
KEYS: dict[str, tuple[str, ...]] = {
    "conv": _FILTER_KEYS,
    "conv_transpose": (*_FILTER_KEYS, "output_padding"),
    "norm": ("norm", "affine"),
    "relu": (),
    "leaky_relu": ("slope",),
    "prelu": ("shared",),
    "gelu": (),
    "silu": (),
    "max_pool": ("kernel", "stride", "padding"),
    "avg_pool": ("kernel", "stride", "padding"),
    "upsample": ("factor", "mode"),
    "add": (),
    "concat": (),
    "pad": ("padding",),
    "crop": ("padding",),
    "dropout": ("rate", "whole_channels"),
}


@dataclass(frozen=True)
class Node:
    """One layer. `node["kernel"]` is a key of its entry in the graph."""

    name: str
    kind: str
    inputs: tuple[str, ...]
    in_channels: int
    channels: int
    entry: Json

    def __getitem__(self, key: str) -> Any:
        return self.entry[key]

    def padding(self) -> tuple[list[int], list[int]]:
        """Before and after each axis. A transposed convolution cuts this off, so its may be negative."""
        extra = self.entry.get("output_padding", [0, 0, 0])
        after = [high - more for (_, high), more in zip(self["padding"], extra, strict=True)]
        return [low for low, _ in self["padding"]], after

    def tensor_shapes(self) -> dict[str, Sizes]:
        """By their names in a model file."""
        shapes: dict[str, Sizes] = {}
        vectors = []
        if self.kind in ("conv", "conv_transpose"):
            sides = self.channels, self.in_channels
            first, second = sides if self.kind == "conv" else reversed(sides)
            shapes["weight"] = (first, second // self["groups"], *self["kernel"])
            vectors = ["bias"] if self["bias"] else []
        elif self.kind == "norm":
            vectors = ["weight", "bias"] if self["affine"] else []
            vectors += ["running_mean", "running_var"] if self["norm"] == "batch" else []
        elif self.kind == "prelu":
            shapes["weight"] = (1 if self["shared"] else self.channels,)
        shapes |= dict.fromkeys(vectors, (self.channels,))
        return {f"{self.name}.{key}": shape for key, shape in shapes.items()}


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]  # In running order.
    outputs: list[Node]  # The logits, finest first.

    @staticmethod
    def read(stored: Json, channels: int) -> "Graph":
        """Takes the form that a model file has, with every key. Raises ValueError, naming the layer."""
        if stored["version"] != GRAPH_VERSION:
            raise ExchangeError(f"The model has graph format {stored['version']}. Upgrade shardseg-exchange.")
        widths, nodes = {IMAGE: channels}, {}
        for entry in stored["layers"]:
            node = _read_node(entry, widths)
            widths[node.name], nodes[node.name] = node.channels, node
        return Graph(list(nodes.values()), [nodes[name] for name in stored["outputs"]])

    def tensor_shapes(self) -> dict[str, Sizes]:
        return {name: shape for node in self.nodes for name, shape in node.tensor_shapes().items()}

    def for_prediction(self) -> list[Node]:
        """The layers that the first output needs."""
        needed = {self.outputs[0].name}
        for node in reversed(self.nodes):
            if node.name in needed:
                needed.update(node.inputs)
        return [node for node in self.nodes if node.name in needed]


def _read_node(entry: Json, widths: dict[str, int]) -> Node:
    name, kind, inputs = entry["name"], entry["kind"], tuple(entry["inputs"])
    if kind not in KEYS:
        raise ExchangeError(
            f"The layer {name!r} is of the kind {kind!r}, which has no export. Upgrade shardseg-exchange."
        )
    keys = (*KEYS[kind], "groups") if entry.get("norm") == "group" else KEYS[kind]
    if missing := [key for key in keys if key not in entry]:
        raise ValueError(f"the layer {name!r} lacks {missing[0]!r}")
    if name in widths or not inputs or any(source not in widths for source in inputs):
        raise ValueError(f"the layer {name!r} is named twice, or does not follow its inputs")
    if entry.get("groups", 1) < 1:
        raise ValueError(f"the layer {name!r} has no groups")
    in_channels = sum(widths[source] for source in inputs) if kind == "concat" else widths[inputs[0]]
    return Node(
        name, kind, inputs, in_channels, entry["channels"] if "channels" in keys else in_channels, entry
    )
