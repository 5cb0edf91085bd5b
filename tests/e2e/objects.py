"""Volumes of touching objects, a model that needs no training to tell them apart, and reference scores."""

import csv

import numpy as np
from scipy import ndimage, spatial
from skimage import metrics
from small_models import SmallModel

INSTANCES = {"values": [0, 1], "names": ["background", "object"], "instances": True}


def touching_balls(shape, count, radius, seed=0):
    """Balls around a jittered grid, flattened where they meet."""
    rng = np.random.default_rng(seed)
    pitch = (np.prod(shape) / count) ** (1 / 3)
    steps = np.maximum(np.round(np.divide(shape, pitch)), 1).astype(int)
    cells = np.indices(steps).reshape(3, -1).T
    centres = (cells + 0.5 + rng.uniform(-0.25, 0.25, cells.shape)) * np.divide(shape, steps)
    voxels = np.indices(shape).reshape(3, -1).T
    distance, nearest = spatial.cKDTree(centres).query(voxels, distance_upper_bound=radius)
    ids = np.where(np.isfinite(distance), nearest + 1, 0).reshape(shape)
    # Neighbours, diagonal ones too, get different shades.
    shades = np.concatenate([[0], 1 + (cells % 3) @ [9, 3, 1]]).astype(np.uint8)
    return ids, shades[ids]


def nuclei(shape, count, radius, seed=0):
    """An image in which only a slight dimming shows where two nuclei meet, and their ids."""
    ids, _ = touching_balls(shape, count, radius, seed)
    rng = np.random.default_rng(seed)
    inner = ndimage.minimum_filter(ids, 3) == ndimage.maximum_filter(ids, 3)
    glow = rng.uniform(0.7, 1.3, ids.max() + 1)[ids] * (ids > 0) * np.where(inner, 1, 0.8)
    image = ndimage.gaussian_filter(glow, 1) + rng.normal(0, 0.1, shape)
    return image.astype(np.float32), ids.astype(np.uint16)


def shade_model(patch=(32, 32, 32), min_size=0, **description):
    """Says that neighbours are joined where they have one shade, and that all but 0 is an object."""
    layers = [
        {"name": "steps", "kind": "conv", "channels": 26},
        {"name": "sizes", "kind": "relu"},
        {"name": "head", "kind": "conv", "channels": "outputs", "kernel": 1},
    ]
    graph = {"version": 1, "layers": layers}
    decoding = {"merge_threshold": 0.35, "min_size": min_size}
    about = {"version": 3, "output": "sigmoid", "labels": INSTANCES, "decoding": decoding}
    model = SmallModel(patch=patch, model={"graph": graph}, graph=graph, **about | description)
    steps, head = np.zeros((13, 1, 3, 3, 3), "f4"), np.zeros((8, 13, 1, 1, 1), "f4")
    steps[:, 0, 1, 1, 1] = [1, -1] * 6 + [1]
    for side in range(6):
        neighbour = np.ones(3, int)
        neighbour[side // 2] = 2 * (side % 2)
        steps[(slice(2 * side, 2 * side + 2), 0, *neighbour)] = -1, 1
        head[[1, 2 + side], 2 * side : 2 * side + 2] = -16
    head[:, 12] = 16
    # relu(x) - relu(x - 1) caps each step at 1, or a tile's padding would outvote the next tile in the blend.
    model.tensors = {
        "steps.weight": np.concatenate([steps, steps]),
        "steps.bias": np.array([0] * 13 + [-1] * 13, "f4"),
        "head.weight": np.concatenate([head, -head], axis=1),
        "head.bias": np.full(8, -8, "f4"),
    }
    return model


def by_first_voxel(ids):
    values, firsts, inverse = np.unique(ids, return_index=True, return_inverse=True)
    numbers = np.zeros(len(values), np.int64)
    kept = np.flatnonzero(values != 0)
    numbers[kept[np.argsort(firsts[kept])]] = np.arange(1, len(kept) + 1)
    return numbers[inverse].reshape(ids.shape)


def components(labels, least=0):
    """SciPy's, of each label by itself."""
    ids = np.zeros(labels.shape, np.int64)
    for value in np.setdiff1d(labels, [0]):
        own = ndimage.label(labels == value, np.ones((3, 3, 3)))[0]
        ids += np.where(own > 0, own + ids.max(), 0)
    return by_first_voxel(np.where(np.bincount(ids.ravel())[ids] >= least, ids, 0))


def table_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def reference_scores(truth, predicted):
    truth, predicted = by_first_voxel(truth), by_first_voxel(predicted)
    shared = np.zeros((truth.max() + 1, predicted.max() + 1))
    np.add.at(shared, (truth, predicted), 1)
    iou = (shared / np.maximum(shared.sum(0) + shared.sum(1, keepdims=True) - shared, 1))[1:, 1:]
    matched = iou[iou > 0.5]
    split, merge = metrics.variation_of_information(truth, predicted, ignore_labels=[0])
    return {
        "F1": 2 * len(matched) / sum(iou.shape),
        "Precision": len(matched) / iou.shape[1],
        "Recall": len(matched) / iou.shape[0],
        "PanopticQuality": 2 * matched.sum() / sum(iou.shape),
        "AdaptedRandError": metrics.adapted_rand_error(truth, predicted, ignore_labels=[0])[0],
        "SplitVoI": split,
        "MergeVoI": merge,
    }
