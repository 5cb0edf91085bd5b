"""Reads what `torch.save` wrote, without PyTorch.

A checkpoint is a pickle, which can name any function to call. `torch.load` either calls them, or refuses the
NumPy and MONAI objects that real checkpoints hold. Here everything but tensors and plain data becomes inert.
"""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from ..files import ExchangeError, Tensor, decode_floats, read_safetensors

STORAGE_TYPES = {
    "FloatStorage": "F32",
    "DoubleStorage": "F64",
    "HalfStorage": "F16",
    "BFloat16Storage": "BF16",
}


class _Inert:
    """Takes whatever a pickle does to build an object."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = add = __init__


def _tensor(
    storage: Tensor | None, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
) -> Any:
    if storage is None or np.prod(shape, dtype=float) > storage.size:  # Integers, or a broadcast view.
        return _Inert()
    # NumPy checks that the view lies inside the buffer.
    return np.ndarray(shape, np.float32, storage.data, 4 * offset, [4 * stride for stride in strides])


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.folder = archive.namelist()[0].split("/")[0]
        self.storages: dict[str, Tensor] = {}
        super().__init__(archive.open(f"{self.folder}/data.pkl"))

    def find_class(self, module: str, name: str) -> Any:
        known = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda *arguments: _tensor(*arguments),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch._tensor._rebuild_from_type_v2": lambda build, _type, arguments, _state: build(*arguments),
            **{f"torch.{storage}": kind for storage, kind in STORAGE_TYPES.items()},
        }
        return known.get(f"{module}.{name}") or type("Inert", (_Inert,), {})

    def persistent_load(self, pid: Any) -> Tensor | None:
        _, kind, key, *_ = pid
        if isinstance(kind, str) and key not in self.storages:
            self.storages[key] = decode_floats(self.archive.read(f"{self.folder}/data/{key}"), kind)
        return self.storages.get(key)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A file of `torch.save`, or of safetensors. Tensors come as float32 arrays."""
    if path.suffix.lower() == ".safetensors":
        return read_safetensors(path)[0]
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                content = _Unpickler(archive).load()
        except Exception as error:  # A damaged pickle can raise anything.
            raise ExchangeError(
                f"{path} is damaged, or not from PyTorch 1.6 or later ({error}). Copy or save it again."
            ) from error
    if not isinstance(content, dict):
        raise ExchangeError(f"{path} holds no dictionary. Save the network's state_dict() instead.")
    return content
