"""shardseg's U-Net as a list of blocks, for the importers and for files that store no graph."""

from dataclasses import dataclass
from math import prod
from typing import Literal

ONE = (1, 1, 1)
NORM_EPSILON = 1e-5
Sizes = tuple[int, ...]
Kind = Literal["image", "block", "up", "head", "add", "max", "average", "first"]


@dataclass
class Network:
    """The `model.*` keys of a config. Lists have an entry per level, finest first."""

    widths: list[int]
    strides: list[list[int]]
    kernels: list[list[int]]
    blocks: list[int]
    decoder_blocks: list[int]
    block: str = "plain"
    downsample: str = "stride"
    norm: str = "batch"
    groups: int = 8
    slope: float = 0.01
    deep_supervision: bool = False

    def total_stride(self) -> list[int]:
        return [prod(axis) for axis in zip(*self.strides, strict=True)]


@dataclass(frozen=True, eq=False)
class Layer:
    """A block is a convolution, a norm and a leaky ReLU. "max", "average" and "first" pool."""

    kind: Kind
    name: str
    inputs: tuple["Layer", ...]  # Joined along the channels, or added.
    channels: int
    kernel: Sizes = ONE
    stride: Sizes = ONE
    slope: float = 1

    @property
    def in_channels(self) -> int:
        return sum(layer.channels for layer in self.inputs)


class _Builder:
    def __init__(self, network: Network, channels: int) -> None:
        self.network = network
        self.layers = [Layer("image", "image", (), channels)]

    def append(self, layer: Layer) -> Layer:
        self.layers.append(layer)
        return layer

    def block(
        self, name: str, level: int, *inputs: Layer, stride: Sizes = ONE, linear: bool = False
    ) -> Layer:
        net = self.network
        kernel = ONE if name.endswith(".skip") else tuple(net.kernels[level])
        return self.append(
            Layer("block", name, inputs, net.widths[level], kernel, stride, 1 if linear else net.slope)
        )

    def pool(self, kind: Kind, name: str, x: Layer, stride: Sizes) -> Layer:
        return (
            x if stride == ONE else self.append(Layer(kind, f"{name}.pool", (x,), x.channels, stride, stride))
        )

    def residual_unit(self, name: str, level: int, x: Layer, stride: Sizes) -> Layer:
        monai = self.network.block == "monai_residual"
        branch = self.block(f"{name}.1", level, self.block(f"{name}.0", level, x, stride=stride), linear=True)
        shortcut = self.pool("first" if monai else "average", name, x, stride)
        if x.channels != branch.channels or (monai and stride != ONE):
            shortcut = self.block(f"{name}.skip", level, shortcut, linear=True)
        return self.append(Layer("add", name, (branch, shortcut), branch.channels, slope=self.network.slope))

    def encoder(self, level: int, x: Layer) -> Layer:
        stride = tuple(self.network.strides[level])
        if self.network.downsample == "max_pool":
            x, stride = self.pool("max", f"encoder.{level}", x, stride), ONE
        for index in range(self.network.blocks[level]):
            name, plain = f"encoder.{level}.{index}", self.network.block == "plain"
            x = (
                self.block(name, level, x, stride=stride)
                if plain
                else self.residual_unit(name, level, x, stride)
            )
            stride = ONE
        return x

    def decoder(self, level: int, x: Layer, skip: Layer) -> Layer:
        stride = tuple(self.network.strides[level + 1])
        up = self.append(Layer("up", f"decoder.{level}.up", (x,), self.network.widths[level], stride, stride))
        x = self.block(f"decoder.{level}.0", level, up, skip)
        for index in range(1, self.network.decoder_blocks[level]):
            x = self.block(f"decoder.{level}.{index}", level, x)
        return x


def build_layers(network: Network, channels: int, outputs: int) -> list[Layer]:
    """In the order of a forward pass: the image first, and the finest head last."""
    builder = _Builder(network, channels)
    x = builder.layers[0]
    if network.block == "residual":
        x = builder.block("encoder.stem", 0, x)
    skips = []
    for level in range(len(network.widths)):
        x = builder.encoder(level, x)
        skips.append(x)
    for level in reversed(range(len(skips) - 1)):
        x = builder.decoder(level, x, skips[level])
        if level > 0 and network.deep_supervision:
            builder.append(Layer("head", f"head.{level}", (x,), outputs))
    builder.append(Layer("head", "head.0", (x,), outputs))
    return builder.layers


def tensor_shapes(layer: Layer, norm: str) -> dict[str, Sizes]:
    """The layer's tensors, by their names in a model file."""
    filters = (layer.channels, layer.in_channels, *layer.kernel)
    if layer.kind == "up":
        filters = (layer.in_channels, layer.channels, *layer.kernel)
    if layer.kind in ("up", "head"):
        return {f"{layer.name}.weight": filters, f"{layer.name}.bias": (layer.channels,)}
    if layer.kind != "block":
        return {}
    vectors = ["conv.bias"] if norm == "none" else ["norm.weight", "norm.bias"]
    vectors += ["norm.running_mean", "norm.running_var"] if norm == "batch" else []
    return {f"{layer.name}.conv.weight": filters} | {
        f"{layer.name}.{key}": (layer.channels,) for key in vectors
    }
