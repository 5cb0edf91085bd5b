"""`bench` on a data set."""

import json
import os

import numpy as np
import pytest
from datasets import TINY, case, save
from program import settings, shardseg

SIDE = 24
VALUES = TINY | {"data.patch": [SIDE] * 3, "data.augment": "none"}


def cases(root, convert):
    for number in range(2):
        image, label = case(number, (30, 34, 38))
        save(root / "images" / f"{number}.npy", convert(image))
        save(root / "labels" / f"{number}.npy", label)
    return root


def bench(data, values=None, **options):
    flags = ["--steps", 2, "--warmup", 0, "--json", *settings(VALUES | (values or {}))]
    return json.loads(shardseg("bench", "--data", data, *flags, **options).stdout)


@pytest.fixture(scope="module")
def floats(tmp_path_factory):
    return cases(tmp_path_factory.mktemp("floats"), lambda image: image / 7)


@pytest.mark.parametrize(
    ("convert", "voxel_bytes"),
    [(lambda image: image.astype(np.uint8), 2), (lambda image: (image * 100).astype(np.int16), 3)],
)
def test_narrow_sources_are_uploaded_narrow(tmp_path, convert, voxel_bytes):
    loader = bench(cases(tmp_path, convert), {"train.accumulate": 3})["loader"]
    assert loader["uploaded_bytes"] // (3 * 2 * SIDE**3) == voxel_bytes


def test_augmentation_uploads_what_it_uses_and_not_its_room(floats):
    found = bench(floats, {"data.augment": "default"}, env=os.environ | {"OMP_NUM_THREADS": "2"})
    assert found["loader"]["threads"] == 2 and found["loader"]["samples_per_second"] > 0
    assert 5 < found["loader"]["uploaded_bytes"] / (2 * SIDE**3) < 8


def test_shards_train_on_the_same_samples_and_upload_their_share(floats):
    whole, halves = bench(floats), bench(floats, {"parallel.shards": [2, 1, 1]}, ranks=2)
    np.testing.assert_allclose(halves["losses"], whole["losses"], rtol=1e-4, equal_nan=False)
    assert halves["loader"]["uploaded_bytes"] == pytest.approx(
        whole["loader"]["uploaded_bytes"] / 2, rel=0.05
    )


def test_the_kernels_table_covers_the_step(floats):
    found = bench(floats)
    assert sum(kernel["flops"] for kernel in found["kernels"].values()) == 2 * found["products"]
    table = shardseg("bench", "--steps", 1, "--kernels", *settings(TINY)).stdout
    assert "GB/s" in table and "weight gradient" in table and "loader" not in table


def test_made_up_sizes_do_not_mix_with_a_data_set(floats):
    assert "leave them out" in shardseg("bench", "--data", floats, "--classes", 3, status=2).stderr
