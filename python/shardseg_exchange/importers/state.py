"""Moves the tensors of another program's network to shardseg's names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..files import ExchangeError, Tensor, Tensors
from ..network import Layer


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns what a checkpoint lacks, or has in another form, into one message."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ExchangeError(
            f"Cannot import {path} as {kind}: {cause}. docs/exchange.md lists what can be imported."
        ) from error


def in_3d(values: list[Any], fill: Any = 1) -> list[Any]:
    """A 2D network is one of depth 1."""
    return [fill, *values] if len(values) == 2 else list(values)


class State:
    def __init__(self, entries: dict[str, Any], landmark: str) -> None:
        """Drops the prefix that wrappers such as DistributedDataParallel put before `landmark`."""
        tensors = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
        prefixes = [name[: name.index(landmark)] for name in tensors if landmark in name]
        if not prefixes:
            raise KeyError(landmark)
        prefix = min(prefixes, key=len)
        self.source: Tensors = {
            name.removeprefix(prefix): value[:, :, None] if value.ndim == 4 else value
            for name, value in tensors.items()
            if name.startswith(prefix)
        }
        self.unused = set(self.source)
        self.weights: Tensors = {}

    def take(self, name: str, otherwise: Tensor | None = None) -> Tensor:
        self.unused.discard(name)
        return self.source[name] if otherwise is None else self.source.get(name, otherwise)

    def move_linear(self, layer: Layer, source: str) -> None:
        self.weights[f"{layer.name}.weight"] = self.take(f"{source}.weight")
        self.weights[f"{layer.name}.bias"] = self.take(f"{source}.bias", np.zeros(layer.channels, np.float32))

    def move_block(self, layer: Layer, conv: str, norm: str, norm_kind: str) -> None:
        zeros = np.zeros(layer.channels, np.float32)
        filters, bias = self.take(f"{conv}.weight"), self.take(f"{conv}.bias", zeros)
        # A smaller kernel is a larger one with zeros around it.
        margins = [
            ((want - have) // 2,) * 2 for want, have in zip(layer.kernel, filters.shape[2:], strict=True)
        ]
        moved = {"conv.weight": np.pad(filters, [(0, 0), (0, 0), *margins])}
        if norm_kind == "none":
            moved["conv.bias"] = bias
        else:
            moved["norm.weight"] = self.take(f"{norm}.weight", np.ones_like(zeros))
            moved["norm.bias"] = self.take(f"{norm}.bias", zeros)
        # Instance norm subtracts a bias again. Batch norm does so too, once its running mean leaves it out.
        if norm_kind == "batch":
            moved["norm.running_mean"] = self.take(f"{norm}.running_mean") - bias
            moved["norm.running_var"] = self.take(f"{norm}.running_var")
        if norm_kind == "group" and bias.any():
            raise ValueError("a convolution's bias cannot be folded into group norm")
        self.weights |= {f"{layer.name}.{key}": value for key, value in moved.items()}

    def finish(self, *copies: str) -> Tensors:
        """`copies` marks names that may be left over. Any other belongs to a layer that shardseg lacks."""
        left = sorted(name for name in self.unused if not any(mark in name for mark in copies))
        if left:
            raise ValueError(f"shardseg's network has no place for {left[0]}")
        return self.weights
