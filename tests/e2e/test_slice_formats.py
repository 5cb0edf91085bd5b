"""Folders of PNG and TIFF slices, and what their names say."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from volumes import copy, expect, inspected, pattern, refusal, warnings

SHAPE = (4, 9, 13)


def save_pictures(folder, pictures):
    folder.mkdir()
    for depth, picture in enumerate(pictures):
        (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(
            folder / f"{depth}.png"
        )
    return folder


def save_named(folder, planes, ending):
    folder.mkdir()
    for name, plane in planes.items():
        Image.fromarray(plane).save(folder / (name + ending))
    return folder


def with_palette(indices, colours):
    picture = Image.fromarray(indices.astype("u1"), "P")
    picture.putpalette(colours)
    return picture


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_png_slices(tmp_path, dtype):
    voxels = pattern((12, 9, 13), dtype)
    expect(save_pictures(tmp_path / "a.slices", voxels), voxels, dtype=voxels.dtype.name)
    expect(tmp_path / "a.slices/3.png", voxels[3:4])
    for _ in range(2):
        copy(tmp_path / "a.slices", tmp_path / "out")
    np.testing.assert_array_equal(
        [np.asarray(Image.open(tmp_path / f"out/{d}.png")) for d in range(12)], voxels
    )
    copy(tmp_path / "a.slices", tmp_path / "floats", "float32")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "floats/10.tif"), voxels[10])


@pytest.mark.parametrize(("white", "dtype"), [(1, "u1"), (255, "u1"), (65535, "u2")])
def test_a_mask_of_mixed_depths_has_one_white(tmp_path, white, dtype):
    mask = pattern(SHAPE, "u1") > 60
    byte = min(white, 255)
    grey_palette = with_palette(~mask[2], [byte] * 3 + [0] * 3)
    colours = np.stack([mask[3].astype("u1") * byte] * 3, -1)
    folder = save_pictures(
        tmp_path / "a.mask", [mask[0], (mask[1] * white).astype(dtype), grey_palette, colours]
    )
    expect(folder, mask * white)
    assert not warnings(folder)


def test_ids_of_mixed_depths_keep_their_values(tmp_path):
    small, large = pattern(SHAPE[1:], "u1"), pattern(SHAPE[1:], "u2")
    expect(save_pictures(tmp_path / "ids", [small, large]), np.stack([small, large]))
    assert "mixes slices of 16 bits" in warnings(tmp_path / "ids")


def test_palettes_and_colours(tmp_path):
    labels, colours = pattern(SHAPE, "u1") % 3, pattern((*SHAPE, 4), "u1")
    palette = [0, 0, 0, 255, 0, 0, 0, 255, 0]
    expect(save_pictures(tmp_path / "a.labels", [with_palette(plane, palette) for plane in labels]), labels)
    expect(save_pictures(tmp_path / "a.rgba", colours), np.moveaxis(colours, -1, 0))
    colours[..., 3] = 255
    expect(save_pictures(tmp_path / "opaque", colours), np.moveaxis(colours[..., :3], -1, 0))
    assert inspected(tmp_path / "opaque")["channels_are"] == "colour planes"


def test_png_slices_that_cannot_be_read(tmp_path):
    folder = save_pictures(tmp_path / "scan", pattern(SHAPE, "u1"))
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:70])
    assert "2.png is damaged" in refusal(folder)
    Image.fromarray(pattern((3, 3), "u1")).save(folder / "2.png")
    assert "2.png differs" in refusal(folder)


@pytest.mark.parametrize("ending", [".png", ".tif"])
@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("scan_z{d:03}_c{c}", "channels"),
        ("C{c}-scan{d:04}", "channels"),
        ("Series7_z{d}_ch0{c}", "channels"),
        ("img_channel00{c}_position000_time000_z00{d}", "channels"),
        ("embryo_t{c}_z{d}", "time points"),
    ],
)
def test_names_that_number_channels_or_time(tmp_path, ending, name, meaning):
    voxels = pattern((2, *SHAPE), "u1")
    planes = {name.format(c=c, d=d): voxels[c, d] for c, d in np.ndindex(2, SHAPE[0])}
    folder = save_named(tmp_path / "a.scan", planes, ending)
    expect(folder, voxels)
    assert inspected(folder)["channels_are"] == meaning
    (folder / (name.format(c=1, d=2) + ending)).unlink()
    assert "Add the missing ones" in refusal(folder)


@pytest.mark.parametrize(
    "names",
    [
        ("z0.25", "z0.5", "z0.75", "z1"),
        ("z-2", "z-1", "z0", "z1"),
        ("a", "b", "c", "d"),
        ("scan-9", "scan-10", "scan-11", "scan-12"),
        ("7731_z0", "102_z1", "990_z2", "5_z3"),
        ("t0", "t5", "t10", "t15"),
    ],
)
def test_names_that_number_depth(tmp_path, names):
    voxels = pattern(SHAPE, "u1")
    expect(save_named(tmp_path / "scan", dict(zip(names, voxels, strict=True)), ".tif"), voxels)
    assert not warnings(tmp_path / "scan")


@pytest.mark.parametrize(
    ("names", "tell", "words"),
    [
        (("z1", "z2", "z4", "z5"), warnings, "jump from 2 to 4"),
        (("1_1", "1_2", "2_1", "2_2"), warnings, "several numbers"),
        (("overview", "z1", "z2", "z3"), warnings, "named differently"),
        (("img1", "img2", "mask1", "mask2"), refusal, "img1.png and mask1.png"),
        (("x0_z0", "x0_z1", "x1_z0", "x1_z1"), refusal, "several volumes, tiles or channels"),
    ],
)
def test_doubtful_names(tmp_path, names, tell, words):
    assert words in tell(
        save_named(tmp_path / "scan", dict(zip(names, pattern(SHAPE, "u1"), strict=True)), ".png")
    )


@pytest.mark.parametrize("depth", [3, 4])
@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"compression": "zlib"}])
def test_few_slices_that_tifffile_took_for_colours(tmp_path, depth, options):
    voxels, planar = pattern((depth, 9, 13)), {"photometric": "rgb", "planarconfig": "separate"}
    tifffile.imwrite(tmp_path / "a.tif", voxels, **planar, **options)
    expect(tmp_path / "a.tif", voxels)
    tifffile.imwrite(tmp_path / "b.tif", voxels, **planar, metadata={"axes": "SYX"})
    expect(tmp_path / "b.tif", voxels[:, None])
