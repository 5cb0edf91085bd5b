"""What `model.safetensors` holds."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from .files import ExchangeError, Json, PathLike, Tensors, read_safetensors, write_safetensors
from .network import Layer, Network, build_layers, tensor_shapes

FORMAT_VERSION = 1
METADATA_KEY = "shardseg"
PLAIN_FIELDS = ("output", "patch", "channels", "labels", "preprocessing")


@dataclass
class Model:
    network: Network
    output: str  # "softmax" or "sigmoid"
    patch: list[int]
    channels: int
    labels: Json
    preprocessing: Json | None
    weights: Tensors = field(repr=False)

    def regions(self) -> list[Json]:
        """What each sigmoid output stands for: its classes, and the one that it `paints`."""
        each = [{"classes": [c], "paints": c} for c in range(1, len(self.labels["values"]))]
        return list(self.labels.get("regions") or each)

    def layers(self) -> list[Layer]:
        outputs = len(self.labels["values"] if self.output == "softmax" else self.regions())
        return build_layers(self.network, self.channels, outputs)

    def description(self) -> str:
        """All but the weights, as JSON."""
        rest = {key: getattr(self, key) for key in PLAIN_FIELDS}
        return json.dumps({"version": FORMAT_VERSION, "model": asdict(self.network), **rest}, allow_nan=False)

    def check(self) -> None:
        """Raises ValueError unless the weights are those of the network, and the patch fits it."""
        wanted = {
            key: shape
            for layer in self.layers()
            for key, shape in tensor_shapes(layer, self.network.norm).items()
        }
        for name in sorted(wanted.keys() | self.weights.keys()):
            found = self.weights[name].shape if name in self.weights else "missing"
            if found != wanted.get(name):
                raise ValueError(f"{name} is {found}, and should be {wanted.get(name, 'absent')}")
            if not np.isfinite(self.weights[name]).all():
                raise ValueError(f"{name} is not finite")
        stride = self.network.total_stride()
        if len(self.patch) != 3 or any(
            size < 1 or size % step for size, step in zip(self.patch, stride, strict=True)
        ):
            raise ExchangeError(
                f"The patch {self.patch} does not fit the network. Use multiples of {stride}."
            )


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
        if found["version"] != FORMAT_VERSION:
            raise ExchangeError(f"{file} has model format {found['version']}. Upgrade shardseg-exchange.")
        rest = {key: found[key] for key in PLAIN_FIELDS}
        model = Model(Network(**found["model"]), weights=weights, **rest)
        model.check()
    except (ValueError, TypeError, LookupError) as error:
        raise ExchangeError(f"{file} is damaged: {error}. Copy it again.") from error
    return model


def save_model(model: Model, path: PathLike) -> None:
    model.check()
    write_safetensors(Path(path), model.weights, {METADATA_KEY: model.description()})
