"""Describes arrays to the library, and reads them for it."""

import ctypes
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


class Sliceable(Protocol):
    """An array of NumPy, Zarr, h5py, Dask or the like."""

    @property
    def shape(self) -> Sequence[int]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


@dataclass(frozen=True)
class Volume:
    """An array as [D, H, W] or [C, D, H, W], with its place in space."""

    array: Sliceable
    spacing: Sequence[float] | None = None
    """Along D, H and W."""
    affine: ArrayLike | None = None
    """In place of `spacing`: the 4 x 4 matrix from (d, h, w, 1) to right-anterior-superior space."""


Image: TypeAlias = Sliceable | Volume


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def chunk_of(array: object) -> list[int]:
    chunk = getattr(array, "chunksize", None) or getattr(array, "chunks", None) or (1, 1, 1)
    return [int(length) for length in chunk[-3:]]


def _numbers(values: Any, shape: tuple[int, ...], complaint: str) -> Any:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(complaint) from None
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise InputError(complaint)
    return numbers


def _geometry(volume: Volume, name: str) -> dict[str, Any]:
    if volume.affine is None:
        complaint = f"{name} has the spacing {volume.spacing!r}. Give three numbers above 0, for D, H and W."
        return {} if volume.spacing is None else {"spacing": _numbers(volume.spacing, (3,), complaint)}
    if volume.spacing is not None:
        raise InputError(f"The affine of {name} holds its spacing. Give only one of the two.")
    complaint = f"The affine of {name} must be a 4 x 4 matrix that can be inverted."
    steps = _numbers(volume.affine, (4, 4), complaint)[:3, :3].T
    if np.linalg.det(steps) == 0:
        raise InputError(complaint)
    spacing = np.linalg.norm(steps, axis=1)
    return {"spacing": spacing, "direction": steps / spacing[:, None]}


class Reader:
    def __init__(self, array: Sliceable, name: str) -> None:
        if not hasattr(array, "shape") or not hasattr(array, "__getitem__"):
            raise InputError(f"{name} is a {type(array).__name__}. Give an array that can be sliced.")
        self.array = array
        self.shape = tuple(array.shape)
        if len(self.shape) not in (3, 4) or not all(length >= 1 for length in self.shape):
            raise InputError(f"{name} has the shape {self.shape}. Give [D, H, W] or [C, D, H, W].")
        stored = np.asarray(array[(slice(0, 1),) * len(self.shape)]).dtype
        self.type = np.dtype(np.uint8) if stored.kind == "b" else stored.newbyteorder("=")

    def describe(self, number: int) -> dict[str, Any]:
        array = self.array
        described = {"type": self.type.name, "shape": self.shape[-3:], "channels": math.prod(self.shape[:-3])}
        if isinstance(array, np.ndarray) and array.flags.c_contiguous and array.dtype == self.type:
            return described | {"address": array.ctypes.data}
        return described | {"number": number, "chunk": chunk_of(array)}

    def read(self, low: Sequence[int], high: Sequence[int], channel: int, address: int) -> None:
        box = tuple(map(slice, low, high))
        size = [part.stop - part.start for part in box]
        memory = (ctypes.c_char * (math.prod(size) * self.type.itemsize)).from_address(address)
        found = self.array[(channel, *box) if len(self.shape) == 4 else box]
        np.frombuffer(memory, self.type).reshape(size)[...] = np.asarray(found).reshape(size)


class Readers(list[Reader]):
    """The arrays of one call."""

    def describe(self, image: Image, name: str, spacing: Sequence[float] | None = None) -> dict[str, Any]:
        """`spacing` is for an image that has none of its own."""
        volume = image if isinstance(image, Volume) else Volume(image)
        if volume.spacing is None and volume.affine is None:
            volume = Volume(volume.array, spacing)
        self.append(Reader(volume.array, name))
        return self[-1].describe(len(self) - 1) | _geometry(volume, name)
