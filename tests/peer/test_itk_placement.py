"""ITK, and so Slicer and ITK-SNAP, finds a copy on the grid of its original.

pip install pytest simpleitk nibabel mrcfile tifffile zarr h5py pydicom pillow scipy
"""

import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from placed_files import write_dicom, write_meta, write_nrrd, write_tiff
from volumes import copy, pattern


def assert_same_in_itk(image, path):
    written = SimpleITK.ReadImage(path)
    np.testing.assert_array_equal(*map(SimpleITK.GetArrayFromImage, (written, image)))
    for part in ("GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(written, part)() == pytest.approx(getattr(image, part)(), abs=1e-3), part


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("write", [write_nrrd, write_meta, write_tiff])
def test_the_same_format(tmp_path, write, seed):
    path = write(
        tmp_path / "a", pattern((1 if seed % 4 == 0 else 5, 6, 7), "u1"), np.random.default_rng(seed)
    )
    copy(path, path.with_stem("b"))
    assert_same_in_itk(SimpleITK.ReadImage(path), path.with_stem("b"))


@pytest.mark.parametrize("ending", [".mha", ".mhd", ".nrrd", ".png"])
@pytest.mark.parametrize("shape", [(6, 7), (5, 6, 7)])
def test_files_of_its_own(tmp_path, shape, ending):
    image = SimpleITK.GetImageFromArray(pattern(shape[-2:] if ending == ".png" else shape))
    image.SetSpacing((0.5, 0.25, 3)[: image.GetDimension()])
    image.SetOrigin((7, -8, 9)[: image.GetDimension()])
    SimpleITK.WriteImage(image, tmp_path / f"a{ending}", useCompression=True)
    copy(tmp_path / f"a{ending}", tmp_path / f"b{ending}")
    assert_same_in_itk(SimpleITK.ReadImage(tmp_path / f"a{ending}"), tmp_path / f"b{ending}")


@pytest.mark.parametrize("seed", range(12))
def test_dicom(tmp_path, seed):
    path, _ = write_dicom(tmp_path / "a", pattern((5, 6, 7), "i2"), np.random.default_rng(seed))
    if path.is_file():
        pytest.skip("ITK does not sort the frames of a file.")
    copy(path, tmp_path / "b.nii.gz")
    series = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(path))
    assert_same_in_itk(series, tmp_path / "b.nii.gz")
