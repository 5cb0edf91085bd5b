"""Each kind of layer as a PyTorch module. They are PyTorch's own, except where the padding is uneven."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .graph import Node
from .network import NORM_EPSILON


def _sides(before: Sequence[int], after: Sequence[int], sign: int = 1) -> Any:
    """As PyTorch lists a padding: the last axis first. A negative one cuts."""
    return tuple(sign * side for pair in zip(before[::-1], after[::-1], strict=True) for side in pair)


class UnevenConv3d(nn.Conv3d):
    def __init__(self, sides: Sequence[int], **options: Any) -> None:
        super().__init__(**options)
        self.sides = sides

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(functional.pad(input, self.sides))


class UnevenConvTranspose3d(nn.ConvTranspose3d):
    def __init__(self, sides: Sequence[int], **options: Any) -> None:
        super().__init__(**options)
        self.sides = sides

    def forward(self, input: torch.Tensor, output_size: Any = None) -> torch.Tensor:
        whole = functional.conv_transpose3d(
            input, self.weight, None, self.stride, groups=self.groups, dilation=self.dilation
        )
        cut = functional.pad(whole, self.sides)
        return cut if self.bias is None else cut + self.bias.view(-1, 1, 1, 1)


class PaddedPool(nn.Module):
    """It has no submodules, since layers whose names start with this one's are attached to it."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.sides, self.takes_max = _sides(*node.padding()), node.kind == "max_pool"
        self.kernel, self.stride = tuple(node["kernel"]), tuple(node["stride"])

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        pool, fill = (functional.max_pool3d, -math.inf) if self.takes_max else (functional.avg_pool3d, 0.0)
        return pool(functional.pad(input, self.sides, value=fill), self.kernel, self.stride)


def _convolution(node: Node) -> nn.Module:
    options: dict[str, Any] = {key: node[key] for key in ("groups", "bias")}
    options |= {key: tuple(node[key]) for key in ("stride", "dilation")}
    options |= {
        "in_channels": node.in_channels,
        "out_channels": node.channels,
        "kernel_size": tuple(node["kernel"]),
    }
    before, after = node.padding()
    if before == after:
        plain = nn.Conv3d if node.kind == "conv" else nn.ConvTranspose3d
        options["padding"] = tuple(before)
        return plain(**options)
    if node.kind == "conv":
        return UnevenConv3d(_sides(before, after), **options)
    return UnevenConvTranspose3d(_sides(before, after, -1), **options)


def _norm(node: Node) -> nn.Module:
    if node["norm"] == "group":
        return nn.GroupNorm(node["groups"], node.channels, NORM_EPSILON, node["affine"])
    kind = nn.BatchNorm3d if node["norm"] == "batch" else nn.InstanceNorm3d
    return kind(node.channels, NORM_EPSILON, affine=node["affine"])


def _pool(node: Node) -> nn.Module:
    if any(_sides(*node.padding())):
        return PaddedPool(node)
    kind = nn.MaxPool3d if node.kind == "max_pool" else nn.AvgPool3d
    return kind(tuple(node["kernel"]), tuple(node["stride"]))


def module_of(node: Node) -> nn.Module:
    """For every kind with one input."""
    match node.kind:
        case "conv" | "conv_transpose":
            return _convolution(node)
        case "norm":
            return _norm(node)
        case "max_pool" | "avg_pool":
            return _pool(node)
        case "leaky_relu":
            return nn.LeakyReLU(node["slope"])
        case "prelu":
            return nn.PReLU(1 if node["shared"] else node.channels)
        case "upsample":
            return nn.Upsample(scale_factor=tuple(node["factor"]), mode=node["mode"])
        case "pad" | "crop":
            return nn.ConstantPad3d(_sides(*node.padding(), 1 if node.kind == "pad" else -1), 0.0)
        case "dropout":
            return (nn.Dropout3d if node["whole_channels"] else nn.Dropout)(node["rate"])
        case _:
            plain: dict[str, type[nn.Module]] = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU}
            return plain[node.kind]()
