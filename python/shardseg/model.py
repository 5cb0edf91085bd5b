"""A model that stays on its device between predictions."""

import csv
import itertools
import json
import math
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._calls import Json, call, call_later, ranks
from ._display import display_handlers
from ._requests import Config, config_request
from .arrays import Image, PathLike, Reader, Readers, Volume, chunk_of, is_path
from .errors import InputError

VOXELS_PER_COPY = 1 << 22

_handles = itertools.count()


@dataclass(frozen=True)
class Prediction:
    """All that the model's settings ask for."""

    labels: NDArray[Any]
    """Or the ids of objects."""
    probabilities: NDArray[np.float32] | None
    """As [outputs, D, H, W]."""
    uncertainty: NDArray[np.float32] | None
    objects: list[dict[str, Any]]


def _boxes(shape: Sequence[int], chunk: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """Of whole chunks, so that each is written once."""
    size = list(chunk)
    for axis in (2, 1, 0):
        size[axis] = min(shape[axis], size[axis] * max(VOXELS_PER_COPY // math.prod(size), 1))
    for corner in itertools.product(*map(range, (0, 0, 0), shape, size)):
        yield tuple(
            slice(low, min(low + step, end)) for low, step, end in zip(corner, size, shape, strict=True)
        )


def _cell(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _region(region: Sequence[slice]) -> list[list[int]]:
    if len(region) != 3 or any(not isinstance(s, slice) or s.stop is None or s.step for s in region):
        raise InputError(
            "Give the region as three slices with ends, such as numpy.s_[0:64, 100:356, 100:356]."
        )
    return [[part.start or 0 for part in region], [part.stop for part in region]]


class Model:
    """Made by `load`."""

    channels: int
    labels: dict[str, int]
    """Each class's value, by its name."""

    def __init__(self, files: Sequence[PathLike], config: Json, alone: bool, quiet: bool) -> None:
        self._identity = {"handle": next(_handles)}
        self._shared = self._identity | {"together": not alone, "stoppable": True}
        self._quiet = quiet
        self._lock = threading.RLock()  # The library holds one result at a time.
        about = call("load", self._shared | config | {"models": files}, (), display_handlers(quiet))
        self.channels = about["channels"]
        self.labels = dict(zip(about["names"], about["values"], strict=True))
        self._unload = weakref.finalize(self, call_later, "unload", self._identity)
        self._unload.atexit = False

    def close(self) -> None:
        """Frees the device's memory now, and not when the model is collected."""
        self._unload()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def predict(
        self,
        image: Image | PathLike,
        spacing: Sequence[float] | None = None,
        *,
        affine: ArrayLike | None = None,
        out: Any = None,
    ) -> Any:
        """The labels of raw intensities, as [D, H, W] on the image's grid.

        `image` is [D, H, W] or [C, D, H, W], or a volume's path. `out` may be an array to fill.
        For a path it may be a folder, as for `predict_files`.
        """
        if is_path(image):
            if spacing is not None or affine is not None:
                raise InputError(
                    "A file has its own spacing. To replace it, give `load` the setting `spacing`."
                )
            return self._predict_path(image, out)
        if is_path(out):
            raise InputError(
                "For an array, `out` is an array to fill. Save the result, or give the image's path."
            )
        with self._lock:
            answer = self._run(image, spacing, affine, out)
            try:
                return self._fetch(answer, "labels", out)
            finally:
                call_later("drop_result", self._identity)

    def segment(
        self, image: Image, spacing: Sequence[float] | None = None, *, affine: ArrayLike | None = None
    ) -> Prediction:
        """As `predict`, with the probabilities, uncertainty and objects that `load` was asked for."""
        with self._lock:
            answer = self._run(image, spacing, affine, None)
            try:
                arrays = {
                    name: self._fetch(answer, name) for name in ("labels", "probabilities", "uncertainty")
                }
            finally:
                call_later("drop_result", self._identity)
        rows = csv.DictReader(answer["objects"].splitlines())
        objects = [{key: _cell(text) for key, text in row.items()} for row in rows]
        return Prediction(**arrays, objects=objects)

    def predict_files(
        self,
        input: PathLike,
        out: PathLike,
        *,
        format: str | None = None,
        region: Sequence[slice] | None = None,
        mask: PathLike | None = None,
    ) -> dict[str, str]:
        """What `shardseg predict` does. Returns each case's file. Bad cases are raised at the end."""
        request = {"input": input, "out": out, "format": format, "mask": mask}
        return self._write(request | {"region": _region(region) if region else None})

    def _write(self, request: Json, scratch: str | None = None) -> dict[str, str]:
        cases = self._call("predict_files", request, (), scratch)
        if problems := [f"{case['name']}: {case['problem']}" for case in cases if case["problem"]]:
            raise InputError("\n".join(problems))
        return {case["name"]: case["output"] for case in cases}

    def _call(self, name: str, request: Json, readers: Sequence[Reader], scratch: str | None = None) -> Any:
        if not self._unload.alive:
            raise InputError("This model is closed. Load it again.")
        return call(name, self._shared | request, readers, display_handlers(self._quiet, scratch))

    def _predict_path(self, path: Any, out: Any) -> Any:
        if is_path(out):
            return self.predict_files(path, out)
        if out is not None or (self._shared["together"] and ranks() > 1):
            raise InputError("For a path, give `out` a folder, which all ranks see.")
        with tempfile.TemporaryDirectory() as folder:
            files = self._write({"input": path, "out": folder, "format": ".npy"}, folder)
            if len(files) > 1:
                raise InputError(f"{path} holds {len(files)} cases. Give `out` a folder for their labels.")
            return np.load(Path(*files.values()))

    def _run(self, image: Any, spacing: Sequence[float] | None, affine: ArrayLike | None, out: Any) -> Any:
        if isinstance(image, Volume) and (spacing is not None or affine is not None):
            raise InputError("A Volume has its own spacing and affine. Give them only there.")
        readers = Readers()
        described = readers.describe(
            image if isinstance(image, Volume) else Volume(image, spacing, affine), "The image"
        )
        if out is not None and tuple(getattr(out, "shape", ())) != described["shape"]:
            raise InputError(f"`out` must be an array of the shape {described['shape']}.")
        return self._call("predict_array", {"image": described}, readers)

    def _fetch(self, answer: Json, name: str, out: Any = None) -> Any:
        if name not in answer:
            return None
        about = answer[name]
        has_channels = name == "probabilities"
        if out is None:
            out = np.empty([about["channels"]] * has_channels + about["shape"], about["type"])
        for channel, box in itertools.product(
            range(about["channels"]), _boxes(about["shape"], chunk_of(out))
        ):
            values = np.empty([part.stop - part.start for part in box], about["type"])
            request = {"array": name, "channel": channel, "box": _region(box), "address": values.ctypes.data}
            call("read_result", self._identity | request, [Reader(values, "The result")])
            if not np.can_cast(values.dtype, out.dtype) and (values.astype(out.dtype) != values).any():
                raise InputError(
                    f"`out` is {out.dtype}, which cannot hold these labels. Make it {values.dtype}."
                )
            out[(channel, *box) if has_channels else box] = values
        return out


def load(
    model: PathLike | Sequence[PathLike],
    config: Config = None,
    *,
    alone: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Model:
    """Opens a run or a model file, or a list of them as an ensemble.

    `settings` are the keys under `predict`, such as `mirror=True` or `memory="2G"`. Under a launcher,
    all ranks share each prediction. With `alone`, this rank predicts by itself.
    """
    files: Any = [model] if is_path(model) else model
    if not isinstance(files, Sequence) or not all(map(is_path, files)):
        raise InputError("Give the path of a run or of a model file, or a list of them.")
    request = config_request(config)
    given: Mapping[str, Any] = request.get("config", {})
    request["config"] = {**given, **{f"predict.{key}": value for key, value in settings.items()}}
    return Model(files, request, alone, quiet)


def predict(
    model: Model | PathLike | Sequence[PathLike],
    image: Image | PathLike,
    spacing: Sequence[float] | None = None,
    *,
    affine: ArrayLike | None = None,
    out: Any = None,
    **settings: Any,
) -> Any:
    """`load(model, **settings).predict(...)`, for one image or folder."""
    if isinstance(model, Model) and settings:
        raise InputError(f"This model is loaded already. Give {', '.join(settings)} to `load`.")
    loaded = model if isinstance(model, Model) else load(model, **settings)
    return loaded.predict(image, spacing, affine=affine, out=out)
