"""Imports networks of the real nnU-Net, membrain-seg and MONAI.

pip install pytest nnunetv2 membrain-seg monai safetensors
pytest -s tests/peer/test_exchange.py
"""

import sys
from pathlib import Path

import numpy as np
import pytest
from foreign_models import GAUSSIAN, REGIONS, dynunet, membrain, nnunet

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from exchange_tool import exchange, predict

TILES = {"shape": (13, 25, 30)}
WINDOWS = {"shape": (40, 75, 110)}
IMPORTS = {
    "nnunet": (nnunet, {"widths": (8, 16, 32)}, 1e-4),
    "nnunet batch norm": (nnunet, {"norm": "BatchNorm", "order": (0, 1, 2)}, 1e-4),
    "nnunet reoriented": (nnunet, {"reorient": True, "order": (1, 2, 0)}, 1e-4),
    "nnunet several tiles": (nnunet, TILES, 1e-4),
    "nnunet 2D": (nnunet, {"flat": True, "order": (0, 1, 2)}, 1e-4),
    "resenc": (nnunet, {"residual": True, "widths": (8, 16, 32)}, 1e-4),
    "resenc regions": (nnunet, {"residual": True, "labels": REGIONS, "norm": "BatchNorm"}, 1e-4),
    "dynunet": (dynunet, {"deep_supervision": True, "trans_bias": True}, 1e-4),
    "dynunet residual": (dynunet, {"res_block": True, "norm_name": "batch", "outputs": 1}, 1e-4),
    "dynunet bare norm": (
        dynunet,
        {"norm_name": "instance", "act_name": "relu", "flags": ["--slope", 0]},
        1e-4,
    ),
    "dynunet group": (dynunet, {"norm_name": ("group", {"num_groups": 2}), "flags": ["--groups", 2]}, 1e-4),
    "membrain": (membrain, {}, 1e-4),
    "membrain several windows": (membrain, WINDOWS, 1e-4),
    "membrain mirrored": (membrain, {"shape": (41, 64, 75), "mirror": True}, 1e-4),
    "dynunet several windows": (dynunet, TILES, 1e-4),
    "dynunet gaussian": (dynunet, TILES | GAUSSIAN, 1e-4),
    "dynunet mirrored": (dynunet, {"shape": (5, 25, 30), "flips": True}, 1e-4),
    "dynunet resampled": (dynunet, TILES | {"spacing": (2.1, 0.7, 2.6)}, 1e-4),
    "nnunet without a transform": (nnunet, {"reorient": True, "coded": False, "margin": 0}, 1e-4),
}


def differences(folder, build, options):
    """Per voxel, between the probabilities of a program and of its import."""
    arguments, theirs = build(folder, **options)
    exchange(*arguments, "--out", folder / "model.safetensors")
    flags = ["--mirror"] if options.get("mirror") or options.get("flips") else []
    _, ours = predict(
        folder / "model.safetensors", folder / "images", folder / "out", "--mode", "tiles", *flags
    )
    assert ours.shape == theirs.shape and theirs.std() > 0.05
    found = np.abs(ours - theirs).max(0)
    print(f"\n{build.__name__} {options}: at most {found.max():.1e}, on average {found.mean():.1e}")
    return found


@pytest.mark.parametrize("name", IMPORTS)
def test_an_import_gives_the_same_probabilities(tmp_path, name):
    build, options, tolerance = IMPORTS[name]
    assert differences(tmp_path, build, options).max() < tolerance


def test_half_precision_costs_nnunet_only_the_rim_of_a_volume(tmp_path):
    inner = differences(tmp_path, nnunet, TILES | {"half": True})[3:-5, 3:-5, 3:-5]
    print(f"Three voxels from the faces: at most {inner.max():.1e}")
    assert inner.max() < 2e-3


@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize(
    "spacing", [(2.6, 1.4, 2.1), (1.4, 0.7, 1.1), (3, 1.25, 1.5), (0.4, 0.2, 0.3)], ids=str
)
def test_a_resampled_volume_agrees(tmp_path, spacing, degree):
    options = {"shape": (26, 27, 30), "spacing": spacing, "degree": degree, "margin": 0}
    assert differences(tmp_path, nnunet, options).max() < 1e-4


def test_thick_slices_stay_close(tmp_path):
    """nnU-Net clips each slice to its own range."""
    options = {"shape": (13, 26, 30), "spacing": (5, 1.3, 1.3), "margin": 0}
    assert differences(tmp_path, nnunet, options).mean() < 1e-3
