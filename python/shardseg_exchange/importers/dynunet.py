"""MONAI's DynUNet, and membrain-seg's network, which is one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..files import ExchangeError, Json, PathLike
from ..model import MAX_SHRINKING, Model
from ..network import Network
from .checkpoint import read_checkpoint
from .state import State, in_3d, reading

LANDMARK = "input_block.conv1.conv.weight"
# Both programs hand a file to the network as (x, y, z), which is [W, H, D].
XYZ = (2, 1, 0)
# By the `mode` of MONAI's sliding_window_inference.
WINDOWS = {"constant": "stepped_equal", "gaussian": "stepped_gaussian", "nnunet": "spread"}


def _find_state(checkpoint: Json) -> State:
    """Training scripts keep the weights under a key of their choice."""
    nested = [checkpoint[key] for key in ("state_dict", "model", "net", "network") if key in checkpoint]
    for entries in (checkpoint, *nested, *checkpoint.values()):
        if isinstance(entries, dict) and any(str(name).endswith(LANDMARK) for name in entries):
            return State(entries, LANDMARK)
    raise KeyError(LANDMARK)


def _stages(state: State) -> tuple[list[str], list[str]]:
    """The names of the encoder's and the decoder's levels, finest first."""
    count = len({name.split(".")[1] for name in state.source if name.startswith("upsamples.")})
    encoder = ["input_block", *(f"downsamples.{i}" for i in range(count - 1)), "bottleneck"]
    return encoder, [f"upsamples.{i}" for i in reversed(range(count))]


def _network(state: State, groups: int | None, slope: float) -> Network:
    encoder, decoder = _stages(state)
    shapes = [state.source[f"{name}.conv1.conv.weight"].shape for name in encoder]
    kernels = [list(shape[2:]) for shape in shapes]
    # DynUNet's decoder takes the coarser level's kernel, so a level needs the larger of the two.
    for level, name in enumerate(decoder):
        other = state.source[f"{name}.conv_block.conv1.conv.weight"].shape[2:]
        kernels[level] = np.maximum(kernels[level], other).tolist()
    strides = [
        [1, 1, 1],
        *(list(state.source[f"{name}.transp_conv.conv.weight"].shape[2:]) for name in decoder),
    ]
    if np.max(strides) > 2:
        raise ValueError("MONAI pads a stride above 2 differently")
    residual = any(".conv3." in name for name in state.source)
    stateless_norm = "group" if groups else "instance"
    return Network(
        widths=[shape[0] for shape in shapes],
        strides=strides,
        kernels=kernels,
        blocks=[1 if residual else 2] * len(encoder),
        decoder_blocks=[2] * len(decoder),
        block="monai_residual" if residual else "plain",
        norm="batch" if "input_block.norm1.running_mean" in state.source else stateless_norm,
        groups=groups or 8,
        slope=slope,
    )


def _move_weights(state: State, model: Model) -> None:
    encoder, decoder = _stages(state)
    for layer in model.layers():
        if layer.kind == "head":
            state.move_linear(layer, "output_block.conv.conv")
        elif layer.kind in ("up", "block"):
            side, level, *_, part = layer.name.split(".")
            if layer.kind == "up":
                state.move_linear(layer, f"{decoder[int(level)]}.transp_conv.conv")
                continue
            stage = encoder[int(level)] if side == "encoder" else f"{decoder[int(level)]}.conv_block"
            number = {"0": 1, "1": 2, "skip": 3}[part]
            state.move_block(layer, f"{stage}.conv{number}.conv", f"{stage}.norm{number}", model.network.norm)
    model.weights = state.finish("skip_layers.", "deep_supervision_heads.")
    model.check()


def import_dynunet(
    path: PathLike,
    patch: Sequence[int],
    *,
    normalization: Json,
    names: Sequence[str] = (),
    sigmoid: bool = False,
    spacing: Sequence[float] | None = None,
    unit: str = "millimetre",
    reorient: bool = False,
    axes: Sequence[int] = XYZ,
    groups: int | None = None,
    slope: float = 0.01,
    windows: str = "constant",
    overlap: float = 0.25,
) -> Model:
    """A checkpoint has only the weights, so the rest is given.

    `patch` and `spacing` are in the network's order. `normalization` is that of every channel, such as
    {"kind": "zscore"}. `names` are the foreground's. `windows` and `overlap` are those of the sliding window.
    """
    with reading(Path(path), "a DynUNet"):
        state = _find_state(read_checkpoint(Path(path)))
        network = _network(state, groups, slope)
        channels = state.source[LANDMARK].shape[1]
        outputs = state.source["output_block.conv.conv.weight"].shape[0]
        sigmoid = sigmoid or outputs == 1
        count = outputs if sigmoid else outputs - 1
        if names and len(names) != count:
            raise ExchangeError(f"The network has {count} foreground label(s). Give a name for each.")
        if groups and any(width % groups for width in network.widths):
            raise ExchangeError(
                f"{groups} groups do not divide the widths {network.widths}. Give the training's."
            )
        foreground = names or [f"label {value + 1}" for value in range(count)]
        labels = {"values": list(range(count + 1)), "names": ["background", *foreground]}
        # A 2D network sees slices, whose axis is the file's D.
        order = [0, *(axis for axis in axes if axis != 0)] if len(patch) == 2 else list(axes)
        preprocessing = {
            "version": 1,
            "reorient": reorient,
            "axes": order,
            "channels": [normalization] * channels,
            "conventions": {
                "interpolation": "anchored",
                "windows": WINDOWS[windows],
                "overlap": overlap,
                "bare_nifti": "LAS",
                "max_shrinking": MAX_SHRINKING,
            },
        }
        if spacing:
            preprocessing |= {"spacing": list(spacing), "unit": unit}
        output = "sigmoid" if sigmoid else "softmax"
        model = Model(network, output, in_3d(list(patch)), channels, labels, preprocessing, {})
        _move_weights(state, model)
    return model


def import_membrain(path: PathLike, patch: int = 160, pixel_size: float | None = None) -> Model:
    """With `pixel_size`, in angstrom, tomograms are resampled to it. Otherwise they are taken as they are."""
    model = import_dynunet(
        path,
        [patch] * 3,
        normalization={"kind": "zscore"},
        names=["membrane"],
        spacing=[pixel_size] * 3 if pixel_size else None,
        unit="angstrom",
    )
    model.labels["ignore"] = 2
    # Its Fourier transform smooths too. Headers are often wrong here, so the usual limit on shrinking stays.
    conventions = {"interpolation": "smoothed", "windows": WINDOWS["gaussian"], "overlap": 0.5}
    model.preprocessing = (model.preprocessing or {}) | {"conventions": conventions}
    return model
