"""Networks that nnU-Net, membrain-seg and MONAI build themselves, with random weights, and their predictions.

Each function saves a checkpoint and an image in `folder`, and returns the arguments of shardseg-exchange and
the program's own probabilities as [outputs, D, H, W]. Run alone, it renews tests/e2e/checkpoints,
or those of them that are named.
"""

import contextlib
import functools
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import nibabel
import numpy as np
import torch
from scipy import ndimage

os.environ["nnUNet_compile"] = "0"  # noqa: SIM112

LABELS = {"background": 0, "liver": 1, "tumour": 2}
REGIONS = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3, "ignore": 4}
SPACING = [2.0, 1.0, 1.5]  # Of the files, as [D, H, W].


def randomise(network):
    """Biases and norms too, which start as zeros and ones and so would hide a mistake."""
    torch.manual_seed(0)
    for name, tensor in network.state_dict().items():
        if tensor.ndim > 1:
            tensor.normal_(0, 1.5 / tensor[0].numel() ** 0.5)
        elif tensor.ndim == 1:
            tensor.uniform_(*((0.5, 1.5) if name.endswith(("weight", "running_var")) else (-0.5, 0.5)))
    return network.eval()


def save_images(folder, shape, channels, affine, margin=0, blur=0):
    """One file of noise for each channel. A margin of zeros is something to crop."""
    (folder / "images").mkdir()
    paths = [folder / f"images/case_{channel:04}.nii.gz" for channel in range(channels)]
    for channel, path in enumerate(paths):
        voxels = np.random.default_rng(channel).integers(1, 250, shape).astype("u1")
        if blur:
            voxels = ndimage.gaussian_filter(voxels.astype("f4"), blur)
            voxels = 125 + 40 * (voxels - voxels.mean()) / voxels.std()
        nibabel.Nifti1Image(np.pad(voxels, (0, margin)).T, affine).to_filename(path)
    return [str(path) for path in paths]


def nnunet_plans(residual, flat, norm, order, reader, widths):
    dims = "2d" if flat else "3d"
    options = {
        "n_stages": 3,
        "features_per_stage": widths,
        "conv_op": f"torch.nn.Conv{dims}",
        "kernel_sizes": [sizes[flat:] for sizes in ([1, 3, 3], [3, 3, 3], [3, 3, 3])],
        "strides": [sizes[flat:] for sizes in ([1, 1, 1], [1, 2, 2], [2, 2, 2])],
        "n_blocks_per_stage" if residual else "n_conv_per_stage": [1, 2, 1] if residual else [2, 1, 2],
        "n_conv_per_stage_decoder": [1, 2],
        "conv_bias": True,
        "norm_op": f"torch.nn.{norm}{dims}",
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "dropout_op": None,
        "dropout_op_kwargs": None,
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    }
    name = "ResidualEncoderUNet" if residual else "PlainConvUNet"
    configuration = {
        "data_identifier": "nnUNetPlans",
        "preprocessor_name": "DefaultPreprocessor",
        "batch_size": 2,
        "batch_dice": False,
        "patch_size": [8, 12, 16][flat:],
        "spacing": [SPACING[axis] for axis in order][flat:],
        "normalization_schemes": ["CTNormalization", "ZScoreNormalization"],
        "use_mask_for_norm": [False, residual],
        "architecture": {
            "network_class_name": f"dynamic_network_architectures.architectures.unet.{name}",
            "arch_kwargs": options,
            "_kw_requires_import": ["conv_op", "norm_op", "dropout_op", "nonlin"],
        },
    }
    for kind, degree in (("data", 3), ("seg", 1), ("probabilities", 1)):
        configuration[f"resampling_fn_{kind}"] = "resample_data_or_seg_to_shape"
        configuration[f"resampling_fn_{kind}_kwargs"] = {
            "is_seg": kind == "seg",
            "order": degree,
            "order_z": 0,
            "force_separate_z": None,
        }
    intensities = {"mean": 110, "std": 60, "percentile_00_5": 20, "percentile_99_5": 220}
    return {
        "dataset_name": "Dataset001_Test",
        "plans_name": "nnUNetPlans",
        "original_median_spacing_after_transp": [SPACING[axis] for axis in order],
        "image_reader_writer": reader,
        "transpose_forward": list(order),
        "transpose_backward": np.argsort(order).tolist(),
        "configurations": {"base": configuration, "chosen": {"inherits_from": "base"}},
        "label_manager": "LabelManager",
        "foreground_intensity_properties_per_channel": {"0": intensities, "1": intensities},
    }


@contextlib.contextmanager
def nnunet_in_single_precision():
    """nnU-Net blends in half precision, where the weights of a tile's edges keep a few bits or none."""
    from nnunetv2.inference import predict_from_raw_data as module

    weights = functools.partial(module.compute_gaussian, dtype=torch.float32)
    with (
        mock.patch.object(torch, "half", torch.float32),
        mock.patch.object(module, "compute_gaussian", weights),
    ):
        yield


def nnunet(
    folder,
    residual=False,
    flat=False,
    norm="InstanceNorm",
    order=(2, 0, 1),
    labels=LABELS,
    shape=(8, 12, 16),
    reorient=False,
    widths=(3, 3, 4),
    spacing=SPACING,
    blur=0,
    half=False,
    margin=2,
    degree=3,
    coded=True,
):
    """`shape` follows the network's axes, and is the patch by default. `spacing` is the files'."""
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.training.nnUNetTrainer import nnUNetTrainer as training

    plans = nnunet_plans(
        residual, flat, norm, order, "NibabelIOWithReorient" if reorient else "SimpleITKIO", list(widths)
    )
    plans["configurations"]["base"]["resampling_fn_data_kwargs"]["order"] = degree
    dataset = {"channel_names": {"0": "CT", "1": "MR"}, "labels": labels, "file_ending": ".nii.gz"}
    dataset |= {"regions_class_order": [1, 2, 3]} if labels is REGIONS else {}
    os.environ["nnUNet_results"] = os.environ["nnUNet_preprocessed"] = str(folder)  # noqa: SIM112
    trainer = training.nnUNetTrainer(
        {**plans, "continue_training": False}, "chosen", 0, dataset, torch.device("cpu")
    )
    trainer.network = randomise(
        trainer.build_network_architecture(
            trainer.plans_manager,
            trainer.configuration_manager,
            2,
            trainer.label_manager.num_segmentation_heads,
        )
    )
    trainer.optimizer, _ = trainer.configure_optimizers()
    trainer.inference_allowed_mirroring_axes, trainer._best_ema = (0, 1), np.float64(0.5)
    (folder / "fold_0").mkdir()
    trainer.save_checkpoint(str(folder / "fold_0/checkpoint_final.pth"))
    (folder / "plans.json").write_text(json.dumps(plans))
    (folder / "dataset.json").write_text(json.dumps(dataset))

    predictor = nnUNetPredictor(
        use_mirroring=False,
        perform_everything_on_device=False,
        device=torch.device("cpu"),
        allow_tqdm=False,
    )
    predictor.initialize_from_trained_model_folder(str(folder), [0])
    reader = predictor.plans_manager.image_reader_writer_class()
    affine = np.diag([-spacing[2], spacing[1], spacing[0], 1]) if coded else None
    images, properties = reader.read_images(
        save_images(folder, [shape[i] for i in np.argsort(order)], 2, affine, margin=margin, blur=blur)
    )
    with contextlib.nullcontext() if half else nnunet_in_single_precision():
        _, probabilities = predictor.predict_single_npy_array(
            images, properties, save_or_return_probabilities=True
        )
    if reorient:
        probabilities = probabilities[..., ::-1]
    return ["nnunet", folder / "fold_0/checkpoint_final.pth"], probabilities


def membrain(folder, shape=(40, 64, 53), patch=64, mirror=False):
    """One padded window by default."""
    import mrcfile
    import pytorch_lightning
    from membrain_seg.segmentation.networks.unet import SemanticSegmentationUnet
    from membrain_seg.segmentation.segment import segment

    trainer = pytorch_lightning.Trainer(accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.strategy.connect(randomise(SemanticSegmentationUnet()))
    trainer.save_checkpoint(folder / "model.ckpt")
    (folder / "images").mkdir()
    tomogram = folder / "images/case.mrc"
    mrcfile.write(tomogram, np.random.default_rng(0).normal(3, 2, shape).astype("f4"), voxel_size=10)
    options = {"store_probabilities": True, "sw_roi_size": patch, "test_time_augmentation": mirror}
    segment(str(tomogram), str(folder / "model.ckpt"), str(folder), **options)
    scores = torch.tensor(mrcfile.read(folder / "case_scores.mrc"))
    return ["membrain", folder / "model.ckpt", "--patch", patch], scores.sigmoid().numpy()[None]


def dynunet(
    folder, flags=(), outputs=3, shape=(8, 12, 16), sliding=None, spacing=None, flips=False, **options
):
    """`sliding` goes to sliding_window_inference. `spacing` is (x, y, z). `flips` mirrors at test time."""
    from monai import transforms
    from monai.inferers import sliding_window_inference
    from monai.networks.nets import DynUNet

    kernels, strides = [[3, 3, 1], [3, 1, 3], [3, 3, 3]], [[1, 1, 1], [2, 2, 1], [2, 2, 2]]
    network = randomise(DynUNet(3, 1, outputs, kernels, strides, strides[1:], [2, 4, 4], **options))
    torch.save({"epoch": 3, "model": torch.nn.DataParallel(network).state_dict()}, folder / "model.pt")
    steps = [transforms.LoadImage(ensure_channel_first=True), transforms.Orientation("RAS")]
    steps.append(transforms.ScaleIntensityRange(20, 220, 0, 1, clip=True))
    affine = np.diag([SPACING[2], -SPACING[1], SPACING[0], 1])
    image = transforms.Compose(steps)(save_images(folder, shape, 1, affine)[0])
    if spacing:
        respace = transforms.Spacing(spacing)
        image = respace(image)

    def logits_under(axes):
        batch = image.as_tensor().flip(axes)[None]
        return sliding_window_inference(batch, (16, 12, 8), 1, network, **(sliding or {}))[0].flip(axes)

    views = [[axis + 1 for axis in range(3) if bits >> axis & 1] for bits in range(8 if flips else 1)]
    with torch.no_grad():
        logits = sum(map(logits_under, views)) / len(views)
    if spacing:
        logits = respace.inverse(image.clone()[:1].repeat(outputs, 1, 1, 1).set_array(logits)).as_tensor()
    probabilities = (logits.sigmoid() if outputs == 1 else logits.softmax(0)).numpy().transpose(0, 3, 2, 1)
    arguments = ["dynunet", folder / "model.pt", "--patch", 16, 12, 8, "--window", 20, 220, "--ras", *flags]
    return arguments + (["--spacing", *spacing] if spacing else []), probabilities[:, :, ::-1]


GAUSSIAN = {
    "sliding": {"mode": "gaussian", "overlap": 0.6},
    "flags": ["--windows", "gaussian", "--overlap", 0.6],
}
KEPT = {
    "nnunet_plain": (nnunet, {"norm": "BatchNorm"}),
    "nnunet_residual": (nnunet, {"residual": True, "labels": REGIONS}),
    "dynunet": (dynunet, {"res_block": True, "outputs": 1}),
    "dynunet_windows": (
        dynunet,
        {"outputs": 1, "shape": (7, 15, 30), "spacing": (1.7, 0.8, 2.2), "flips": True} | GAUSSIAN,
    ),
    "nnunet_resampled": (nnunet, {"shape": (10, 14, 12), "spacing": (1.4, 1.3, 1.9), "margin": 0}),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or KEPT:
        build, options = KEPT[name]
        with tempfile.TemporaryDirectory() as scratch:
            (command, checkpoint, *flags), probabilities = build(Path(scratch), **options)
            target = Path(__file__).resolve().parents[1] / "e2e/checkpoints" / name
            shutil.copytree(Path(scratch) / "images", target / "images", dirs_exist_ok=True)
            shutil.copy(checkpoint, target / "checkpoint.pt")
            np.save(target / "probabilities.npy", probabilities.astype("f2"))
            print(name, command, *flags, file=sys.stderr)
