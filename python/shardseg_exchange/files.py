"""Safetensors files with shardseg's checksum, and writing a file in one step."""

import json
import os
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Tensor: TypeAlias = NDArray[np.float32]
Tensors = dict[str, Tensor]
Json = dict[str, Any]
PathLike = str | os.PathLike[str]

CHECKSUM_KEY = "shardseg.crc32"
FLOAT_TYPES = {"F16": "<f2", "BF16": "<u2", "F32": "<f4", "F64": "<f8"}


class ExchangeError(Exception):
    """Bad input. The message gives the cause and the remedy."""


def decode_floats(content: bytes | memoryview, kind: str) -> Tensor:
    """`kind` is a key of FLOAT_TYPES."""
    values = np.frombuffer(content, FLOAT_TYPES[kind])
    if kind == "BF16":
        values = (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    value = 0
    for name, tensor in sorted(tensors.items()):
        for part in (name.encode(), np.array(tensor.shape, "<i8").tobytes(), tensor.astype("<f4").tobytes()):
            value = zlib.crc32(part, value)
    for key, text in sorted(metadata.items()):
        value = zlib.crc32((key + text).encode(), value)
    return f"{value:08x}"


def read_safetensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    """Leaves out tensors of integers."""
    content = memoryview(path.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    try:
        header = json.loads(bytes(content[8 : min(start, 100 << 20)]))
        metadata = header.pop("__metadata__", {})
        tensors = {
            name: decode_floats(content[start:][slice(*entry["data_offsets"])], entry["dtype"]).reshape(
                entry["shape"]
            )
            for name, entry in header.items()
            if entry["dtype"] in FLOAT_TYPES
        }
        stored = metadata.pop(CHECKSUM_KEY, None)
        if stored not in (None, checksum(tensors, metadata)):
            raise ValueError("its checksum does not match")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ExchangeError(f"{path} is damaged, or no safetensors file ({error}). Copy it again.") from error
    return tensors, metadata


def write_safetensors(path: Path, tensors: Tensors, metadata: dict[str, str]) -> None:
    header: Json = {"__metadata__": {**metadata, CHECKSUM_KEY: checksum(tensors, metadata)}}
    offset = 0
    for name, tensor in tensors.items():
        header[name] = {
            "dtype": "F32",
            "shape": tensor.shape,
            "data_offsets": [offset, offset + 4 * tensor.size],
        }
        offset += 4 * tensor.size
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    values = (tensor.astype("<f4").tobytes() for tensor in tensors.values())
    write_file(path, [len(text).to_bytes(8, "little"), text, *values])


def write_file(path: Path, parts: Iterable[bytes]) -> None:
    """Readers never see half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pending = path.with_name(f".pending-{uuid.uuid4().hex}")
    try:
        with pending.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        pending.replace(path)
    finally:
        pending.unlink(missing_ok=True)
