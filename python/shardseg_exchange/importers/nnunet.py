"""nnU-Net v2's PlainConvUNet and ResidualEncoderUNet."""

import json
from pathlib import Path

from ..files import ExchangeError, Json, PathLike
from ..model import Model
from ..network import Layer, Network
from .checkpoint import read_checkpoint
from .nnunet_plans import configuration_of, labels_of, layer_options, preprocessing_of
from .state import State, in_3d, reading


def find_checkpoint(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in ("checkpoint_final.pth", "checkpoint_best.pth", "checkpoint_latest.pth"):
        if found := sorted([*path.glob(name), *path.glob(f"fold_*/{name}")]):
            if len(found) > 1:
                raise ExchangeError(
                    f"{path} holds {len(found)} folds. Import each, such as {found[0].parent}."
                )
            return found[0]
    raise ExchangeError(f"{path} holds no checkpoint. Name a fold's folder, or its .pth file.")


def _count(state: State, pattern: str) -> int:
    """Of the modules whose names fit `pattern` with the numbers from 0 on."""
    count = 0
    while any(name.startswith(pattern.format(count) + ".") for name in state.source):
        count += 1
    return count


def _encoder_unit(residual: bool, level: int | str) -> str:
    return f"encoder.stages.{level}.blocks.{{}}" if residual else f"encoder.stages.{level}.0.convs.{{}}"


def _network(state: State, configuration: Json) -> Network:
    """From the tensors, which every version of the plans agrees with."""
    levels = _count(state, "encoder.stages.{}")
    residual = _count(state, _encoder_unit(True, 0)) > 0
    first = ".conv1.conv.weight" if residual else ".conv.weight"
    shapes = [state.source[_encoder_unit(residual, level).format(0) + first].shape for level in range(levels)]
    ups = [state.source[f"decoder.transpconvs.{i}.weight"].shape for i in reversed(range(levels - 1))]
    norm, groups, slope = layer_options(configuration)
    return Network(
        widths=[shape[0] for shape in shapes],
        strides=[[1, 1, 1], *(list(shape[2:]) for shape in ups)],
        kernels=[list(shape[2:]) for shape in shapes],
        blocks=[_count(state, _encoder_unit(residual, level)) for level in range(levels)],
        decoder_blocks=[_count(state, f"decoder.stages.{i}.convs.{{}}") for i in reversed(range(levels - 1))],
        block="residual" if residual else "plain",
        # Trainers such as nnUNetTrainerBN swap the norm without a word in the plans.
        norm="batch" if any(name.endswith(".running_mean") for name in state.source) else norm,
        groups=groups,
        slope=slope,
        deep_supervision=True,
    )


def _source_of(layer: Layer, network: Network) -> str:
    if layer.name == "encoder.stem":
        return "encoder.stem.convs.0"
    side, level, *rest = layer.name.split(".")
    from_coarsest = len(network.widths) - 2 - int(level)
    if side == "head":
        return f"decoder.seg_layers.{from_coarsest}"
    if side == "decoder":
        up = layer.kind == "up"
        return (
            f"decoder.transpconvs.{from_coarsest}"
            if up
            else f"decoder.stages.{from_coarsest}.convs.{rest[0]}"
        )
    unit = _encoder_unit(network.block == "residual", level).format(rest[0])
    if network.block == "plain":
        return unit
    pooled = layer.inputs[0].kind == "average"
    return f"{unit}.skip.{int(pooled)}" if rest[1] == "skip" else f"{unit}.conv{int(rest[1]) + 1}"


def _beside(checkpoint: Path, name: str, stored: Json) -> Json:
    """nnU-Net predicts by the files beside the folds, which people edit, not by the checkpoint's."""
    folder = checkpoint.absolute().parent
    file = folder.parent / name
    if not folder.name.startswith("fold_") or not file.exists():
        return stored
    with reading(file, f"nnU-Net's {name}"):
        return dict(json.loads(file.read_bytes()))


def import_nnunet(path: PathLike) -> Model:
    """`path` is a checkpoint, or the folder of one fold."""
    file = find_checkpoint(Path(path))
    with reading(file, "an nnU-Net v2 checkpoint"):
        checkpoint = read_checkpoint(file)
        state, arguments = State(checkpoint["network_weights"], "encoder.stages."), checkpoint["init_args"]
        plans = _beside(file, "plans.json", arguments["plans"])
        dataset = _beside(file, "dataset.json", arguments["dataset_json"])
        configuration = configuration_of(plans, arguments["configuration"])
        labels = labels_of(dataset)
        mirrored = checkpoint.get("inference_allowed_mirroring_axes") or ()
        model = Model(
            _network(state, configuration),
            output="sigmoid" if "regions" in labels else "softmax",
            patch=in_3d(configuration["patch_size"]),
            channels=len(configuration["normalization_schemes"]),
            labels=labels,
            preprocessing=preprocessing_of(plans, configuration, dataset, mirrored),
            weights={},
        )
        for layer in model.layers():
            if layer.kind == "block":
                source = _source_of(layer, model.network)
                state.move_block(layer, f"{source}.conv", f"{source}.norm", model.network.norm)
            elif layer.kind in ("up", "head"):
                state.move_linear(layer, _source_of(layer, model.network))
        model.weights = state.finish(".all_modules.", "decoder.encoder.")
        model.check()
    return model
