"""The `shardseg-exchange` command."""

import argparse
import math
import sys
from pathlib import Path

from .files import ExchangeError, Json
from .importers.dynunet import WINDOWS, XYZ, import_dynunet, import_membrain
from .importers.nnunet import find_checkpoint, import_nnunet
from .model import Model, load_model, model_file, save_model


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _add_dynunet_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--patch",
        type=int,
        nargs="+",
        required=True,
        metavar="N",
        help="the sliding window, in the network's order",
    )
    scaling = parser.add_mutually_exclusive_group(required=True).add_argument
    scaling(
        "--normalize",
        choices=["none", "zscore", "masked_zscore", "unit_range"],
        help="per volume and channel",
    )
    scaling("--window", type=float, nargs=2, metavar=("LOW", "HIGH"), help="clip, then scale to [0, 1]")
    scaling(
        "--ct", type=float, nargs=4, metavar=("LOW", "HIGH", "MEAN", "STD"), help="clip, then standardise"
    )
    add("--spacing", type=positive, nargs=3, metavar="MM", help="resample to this, in the network's order")
    add("--ras", action="store_true", help="training reoriented its volumes to RAS")
    add(
        "--order",
        choices=["xyz", "zyx"],
        default="xyz",
        help="the network's axes; LoadImage gives xyz (default)",
    )
    add("--labels", nargs="+", default=[], metavar="NAME", help="names of the foreground labels")
    add("--sigmoid", action="store_true", help="each output is a label of its own (default for one output)")
    add("--groups", type=count, metavar="N", help="the network has group norm with N groups")
    add("--slope", type=float, default=0.01, help="of the leaky ReLU (default 0.01; 0 for a plain one)")
    add("--windows", choices=list(WINDOWS), default="constant", help="their weights (default constant)")
    add("--overlap", type=float, default=0.25, metavar="X", help="of the windows (default 0.25)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "shardseg-exchange",
        description="Moves models between shardseg and other programs.",
        epilog="Example: shardseg-exchange nnunet fold_0 --out model.safetensors",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, source: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("source", type=Path, help=source)
        added.add_argument("--out", type=Path, required=True, metavar="FILE", help="the file to write")
        added.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
        return added

    command("onnx", "Export a shardseg model to ONNX", "model.safetensors, or a run's folder")
    command("nnunet", "Import an nnU-Net v2 checkpoint, plain or ResEnc", "a .pth file, or a fold's folder")
    membrain = command("membrain", "Import a membrain-seg checkpoint", "a .ckpt file")
    membrain.add_argument(
        "--patch", type=int, default=160, metavar="N", help="the sliding window (default 160)"
    )
    membrain.add_argument(
        "--pixel-size", type=positive, metavar="ANGSTROM", help="resample tomograms to this"
    )
    _add_dynunet_options(
        command("dynunet", "Import the weights of MONAI's DynUNet", "a .pt or .safetensors file")
    )
    return parser


def _normalization(options: argparse.Namespace) -> Json:
    if options.normalize:
        return {"kind": options.normalize}
    low, high = (options.ct or options.window)[:2]
    mean, deviation = options.ct[2:] if options.ct else (low, high - low)
    if not (low < high and deviation > 0 and math.isfinite(low + high + mean + deviation)):
        raise ExchangeError("The window is empty or not finite. Give LOW below HIGH, and STD above 0.")
    return {"kind": "ct", "low": low, "high": high, "mean": mean, "deviation": deviation}


def _imported(options: argparse.Namespace) -> Model:
    if options.command == "nnunet":
        return import_nnunet(options.source)
    if options.command == "membrain":
        return import_membrain(options.source, options.patch, options.pixel_size)
    if not 0 <= options.slope <= 1:
        raise ExchangeError(f"--slope is {options.slope}. Give one from 0 to 1.")
    if not 0 <= options.overlap <= 0.9:
        raise ExchangeError(f"--overlap is {options.overlap}. Give one from 0 to 0.9.")
    return import_dynunet(
        options.source,
        options.patch,
        normalization=_normalization(options),
        names=options.labels,
        sigmoid=options.sigmoid,
        spacing=options.spacing,
        reorient=options.ras,
        axes=XYZ if options.order == "xyz" else (0, 1, 2),
        groups=options.groups,
        slope=options.slope,
        windows=options.windows,
        overlap=options.overlap,
    )


def _run(options: argparse.Namespace) -> None:
    if options.out.exists() and not options.overwrite:
        raise ExchangeError(f"{options.out} exists. Choose another --out, or give --overwrite.")
    source = (find_checkpoint if options.command == "nnunet" else model_file)(options.source)
    if options.out.resolve() == source.resolve():
        raise ExchangeError(f"{options.out} is the input. Choose another --out.")
    if options.command != "onnx":
        model = _imported(options)
        save_model(model, options.out)
    else:
        try:
            from .onnx_export import export_onnx
        except ImportError as error:
            raise ExchangeError(
                f"The export needs the onnx package ({error}). Run: pip install onnx"
            ) from error
        model = load_model(options.source)
        export_onnx(model, options.out)
    network = model.network
    kind = f"{network.block} U-Net of widths {network.widths} with {network.norm} norm"
    if not model.is_unet():
        kind = f"network of {len(model.graph().nodes)} layers"
    labels = len(model.labels["values"]) - 1
    print(
        f"Wrote {options.out}: {kind}, "
        f"{model.channels} channel(s), {labels} foreground label(s), patch {model.patch}."
    )


def main(arguments: list[str] | None = None) -> int:
    try:
        _run(_parser().parse_args(arguments))
    except ExchangeError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: {error}. Check the path, its permissions and the free space.", file=sys.stderr)
        return 2
    return 0
