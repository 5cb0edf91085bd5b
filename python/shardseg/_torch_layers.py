"""Each PyTorch function that the graph has a layer for. The signatures follow PyTorch's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from shardseg_exchange.network import NORM_EPSILON
from torch import Tensor

BATCH_MOMENTUM = 0.1


class Unsupported(Exception):
    """Its text completes "... calls this, and"."""


@dataclass
class Layer:
    kind: str  # Empty where the result is the input.
    inputs: list[Tensor]
    keys: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, Tensor | None] = field(default_factory=dict)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise Unsupported(f"shardseg has that only {what}")


def _three(value: Any) -> list[Any]:
    values = list(value) if isinstance(value, Sequence) else [value]
    return values * 3 if len(values) == 1 else values


def _same(input: Tensor, *_: Any, **__: Any) -> Layer:
    return Layer("", [input])


def _converted(input: Tensor, *arguments: Any, **keywords: Any) -> Layer:
    types = [value for value in (*arguments, *keywords.values()) if isinstance(value, torch.dtype)]
    _require(all(kind.is_floating_point for kind in types), "for floats")
    return _same(input)


def _conv(
    input: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Layer:
    kernel, dilation = list(weight.shape[2:]), _three(dilation)
    if padding == "same":
        spans = [step * (size - 1) for size, step in zip(kernel, dilation, strict=True)]
        padding = [[span // 2, span - span // 2] for span in spans]
    keys = {"channels": weight.shape[0], "kernel": kernel, "stride": _three(stride), "dilation": dilation}
    keys |= {
        "padding": _three(0 if padding == "valid" else padding),
        "groups": groups,
        "bias": bias is not None,
    }
    return Layer("conv", [input], keys, {"weight": weight, "bias": bias})


def _conv_transpose(
    input: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Layer:
    layer = _conv(input, weight, bias, stride, padding, dilation, groups)
    keys = layer.keys | {"channels": weight.shape[1] * groups, "output_padding": _three(output_padding)}
    return Layer("conv_transpose", [input], keys, layer.tensors)


def _norm(input: Tensor, keys: dict[str, Any], weight: Any, bias: Any, eps: float) -> Layer:
    _require(eps == NORM_EPSILON, f"with eps={NORM_EPSILON}")
    _require((weight is None) == (bias is None), "with both a weight and a bias, or with neither")
    return Layer("norm", [input], keys | {"affine": weight is not None}, {"weight": weight, "bias": bias})


def _batch_norm(
    input: Tensor,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = BATCH_MOMENTUM,
    eps: float = NORM_EPSILON,
) -> Layer:
    is_usual = training and running_mean is not None and momentum == BATCH_MOMENTUM
    _require(is_usual, f"with running statistics that training updates at momentum={BATCH_MOMENTUM}")
    layer = _norm(input, {"norm": "batch"}, weight, bias, eps)
    layer.tensors |= {"running_mean": running_mean, "running_var": running_var}
    return layer


def _instance_norm(
    input: Tensor,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = BATCH_MOMENTUM,
    eps: float = NORM_EPSILON,
) -> Layer:
    _require(running_mean is None, "without running statistics")
    return _norm(input, {"norm": "instance"}, weight, bias, eps)


def _group_norm(
    input: Tensor, num_groups: int, weight: Any = None, bias: Any = None, eps: float = NORM_EPSILON
) -> Layer:
    return _norm(input, {"norm": "group", "groups": num_groups}, weight, bias, eps)


def _pointwise(kind: str, input: Tensor, inplace: bool = False) -> Layer:
    return Layer(kind, [input])


def _leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Layer:
    return Layer("leaky_relu", [input], {"slope": negative_slope})


def _prelu(input: Tensor, weight: Tensor) -> Layer:
    return Layer("prelu", [input], {"shared": weight.numel() == 1}, {"weight": weight})


def _gelu(input: Tensor, approximate: str = "none") -> Layer:
    _require(approximate == "none", "in its exact form")
    return Layer("gelu", [input])


def _pool(kind: str, input: Tensor, kernel: Any, stride: Any, padding: Any, ceil_mode: bool) -> Layer:
    _require(not ceil_mode, "without ceil_mode")
    return Layer(
        kind,
        [input],
        {"kernel": _three(kernel), "stride": _three(stride or kernel), "padding": _three(padding)},
    )


def _max_pool(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Layer:
    _require(_three(dilation) == [1, 1, 1], "without dilation")
    return _pool("max_pool", input, kernel_size, stride, padding, ceil_mode)


def _avg_pool(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Any = None,
) -> Layer:
    _require(
        divisor_override is None and (count_include_pad or not any(_three(padding))), "over the whole window"
    )
    return _pool("avg_pool", input, kernel_size, stride, padding, ceil_mode)


def _interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: Any = None,
    recompute_scale_factor: Any = None,
    antialias: bool = False,
) -> Layer:
    if size is not None:
        scale_factor = [new / old for new, old in zip(_three(size), input.shape[2:], strict=True)]
    factor = _three(scale_factor)
    _require(all(each == int(each) for each in factor), "for whole factors")
    if factor == [1, 1, 1]:
        return _same(input)
    mode = mode.removesuffix("-exact")  # Whole factors make them the same.
    _require(
        mode in ("nearest", "trilinear") and not align_corners,
        "as nearest or trilinear, without align_corners",
    )
    return Layer("upsample", [input], {"factor": [int(each) for each in factor], "mode": mode})


def _pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Layer:
    if not any(pad):
        return _same(input)
    _require(mode == "constant" and not value and not any(pad[6:]), "with zeros, along D, H and W")
    _require(min(pad) >= 0 or max(pad) <= 0, "if it either pads or cuts")
    sides = [*map(abs, pad), 0, 0, 0, 0]
    return Layer(
        "pad" if max(pad) > 0 else "crop", [input], {"padding": [sides[at : at + 2] for at in (4, 2, 0)]}
    )


def _crop(input: Tensor, key: Any) -> Layer:
    parts = list(key) if isinstance(key, tuple) else [key]
    _require(all(isinstance(part, slice) or part is ... for part in parts), "for slices")
    at = parts.index(...) if ... in parts else len(parts)
    parts = [part for part in parts if part is not ...]
    parts[at:at] = [slice(None)] * (5 - len(parts))
    spans = [part.indices(size) for part, size in zip(parts, input.shape, strict=True)]
    cuts = [[start, size - stop] for (start, stop, _), size in zip(spans, input.shape, strict=True)]
    _require(
        cuts[:2] == [[0, 0]] * 2 and all(span[2] == 1 for span in spans), "to cut the ends of D, H and W"
    )
    return Layer("crop", [input], {"padding": cuts[2:]})


def _dropout(
    whole_channels: bool, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Layer:
    keys = {"rate": p, "whole_channels": whole_channels}
    return Layer("dropout", [input], keys) if training and p > 0 else _same(input)


def _add(input: Any, other: Any, alpha: float = 1) -> Layer:
    if isinstance(other, int | float) and other == 0:  # As `sum` starts.
        return _same(input)
    _require(alpha == 1 and getattr(other, "shape", None) == input.shape, "for two tensors of one shape")
    return Layer("add", [input, other])


def _concat(tensors: Sequence[Tensor], dim: int = 0) -> Layer:
    _require(dim in (1, -4), "along the channels")
    return Layer("concat" if len(tensors) > 1 else "", list(tensors))


# By the function's name, without underscores around it.
TRANSLATIONS: dict[str, Callable[..., Layer]] = {
    "conv3d": _conv,
    "conv_transpose3d": _conv_transpose,
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "group_norm": _group_norm,
    "relu": partial(_pointwise, "relu"),
    "silu": partial(_pointwise, "silu"),
    "leaky_relu": _leaky_relu,
    "prelu": _prelu,
    "gelu": _gelu,
    "max_pool3d": _max_pool,
    "avg_pool3d": _avg_pool,
    "interpolate": _interpolate,
    "pad": _pad,
    "getitem": _crop,
    "dropout": partial(_dropout, False),
    "dropout3d": partial(_dropout, True),
    **dict.fromkeys(("add", "iadd", "radd"), _add),
    **dict.fromkeys(("cat", "concat"), _concat),
    **dict.fromkeys(("contiguous", "clone", "float"), _same),
    "to": _converted,
}
