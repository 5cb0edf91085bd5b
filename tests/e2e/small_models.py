"""Random U-Nets as model files, and what they compute, in NumPy."""

import itertools
import json
import math
import struct

import nibabel
import numpy as np
from scipy import ndimage, special


def save(path, volume, spacing=(1, 1, 1), unit="mm", affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nibabel.Nifti1Image(volume.T, np.diag([*spacing[::-1], 1]) if affine is None else affine)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path)
    return path


def load(path):
    return np.asarray(nibabel.load(path).dataobj).T


def smooth_noise(shape, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 1.5)
    return (noise / noise.std()).astype(np.float32)


class SmallModel:
    """Arrays are [channel, D, H, W]. `description` overrides the file's metadata."""

    def __init__(self, classes=3, widths=(4, 8), norm="batch", patch=(8, 8, 12), seed=0, **description):
        self.widths, self.norm, self.patch = widths, norm, patch
        levels = len(widths)
        self.description = {
            "version": 1,
            "model": {"widths": widths, "norm": norm, "strides": [[1] * 3] + [[2] * 3] * (levels - 1)}
            | {"kernels": [[3] * 3] * levels, "blocks": [2] * levels, "decoder_blocks": [2] * (levels - 1)},
            "output": "softmax",
            "patch": patch,
            "channels": 1,
            "preprocessing": None,
            "labels": {"values": list(range(classes)), "names": [f"class {c}" for c in range(classes)]},
        } | description
        self.softmax = self.description["output"] == "softmax"
        regions = self.description["labels"].get("regions")
        self.outputs = classes if self.softmax else len(regions) if regions else classes - 1
        self.random, self.tensors = np.random.default_rng(seed), {}
        for level, width in enumerate(widths):
            self.add_blocks(f"encoder.{level}", [self.description["channels"], *widths][level], width)
            if level + 1 < len(widths):
                self.add(f"decoder.{level}.up.weight", (widths[level + 1], width, 2, 2, 2), 0.3)
                self.add(f"decoder.{level}.up.bias", width, 0.1)
                self.add_blocks(f"decoder.{level}", 2 * width, width)
        self.add("head.0.weight", (self.outputs, widths[0], 1, 1, 1), 1)
        self.tensors["head.0.weight"] -= self.tensors["head.0.weight"].mean(1, keepdims=True)
        self.add("head.0.bias", self.outputs, 0.1)

    def add(self, name, shape, deviation, mean=0):
        self.tensors[name] = self.random.normal(mean, deviation, shape).astype(np.float32)

    def add_blocks(self, name, inputs, width):
        for block, channels in enumerate((inputs, width)):
            self.add(f"{name}.{block}.conv.weight", (width, channels, 3, 3, 3), (2 / 27 / channels) ** 0.5)
            running = [("running_mean", 0), ("running_var", 1)] if self.norm == "batch" else []
            for key, mean in [("weight", 1), ("bias", 0), *running]:
                self.add(f"{name}.{block}.norm.{key}", width, 0.1, mean)

    def save(self, path):
        header, end = {"__metadata__": {"shardseg": json.dumps(self.description)}}, 0
        for name, tensor in self.tensors.items():
            header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [end, end + tensor.nbytes]}
            end += tensor.nbytes
        text = json.dumps(header).encode()
        path.write_bytes(struct.pack("<Q", len(text)) + text + b"".join(map(bytes, self.tensors.values())))
        return path

    def per_channel(self, name):
        return self.tensors[name][:, None, None, None]

    def blocks(self, name, x, stride):
        for block, step in ((f"{name}.0", stride), (f"{name}.1", 1)):
            padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (1, 1)])
            windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 3), (1, 2, 3))
            windows = windows[:, ::step, ::step, ::step]
            x = np.tensordot(self.tensors[f"{block}.conv.weight"], windows, ([1, 2, 3, 4], [0, 4, 5, 6]))
            if self.norm == "batch":
                mean, variance = (self.per_channel(f"{block}.norm.running_{key}") for key in ("mean", "var"))
            else:
                mean, variance = x.mean((1, 2, 3), keepdims=True), x.var((1, 2, 3), keepdims=True)
            x = (x - mean) / np.sqrt(variance + 1e-5) * self.per_channel(f"{block}.norm.weight")
            x += self.per_channel(f"{block}.norm.bias")
            x = np.maximum(x, 0.01 * x)
        return x

    def forward(self, x):
        skips = []
        for level in range(len(self.widths)):
            skips.append(x := self.blocks(f"encoder.{level}", x, 2 if level else 1))
        for level in reversed(range(len(self.widths) - 1)):
            up = np.einsum("idhw,ioabc->odahbwc", x, self.tensors[f"decoder.{level}.up.weight"])
            up = up.reshape(skips[level].shape) + self.per_channel(f"decoder.{level}.up.bias")
            x = self.blocks(f"decoder.{level}", np.concatenate([up, skips[level]]), 1)
        return np.tensordot(self.tensors["head.0.weight"][..., 0, 0, 0], x, 1) + self.per_channel(
            "head.0.bias"
        )

    def mirrored(self, x, axes):
        flips = [[a + 1 for a in c] for n in range(len(axes) + 1) for c in itertools.combinations(axes, n)]
        return np.mean([np.flip(self.forward(np.flip(x, flip)), flip) for flip in flips], 0)

    def exact(self, x, mirror=()):
        """Logits of one pass over the volume, padded at its far ends."""
        stride = 2 ** (len(self.widths) - 1)
        padded = np.pad(x, [(0, 0), *((0, -size % stride) for size in x.shape[1:])])
        return self.mirrored(padded, mirror)[(..., *map(slice, x.shape[1:]))]

    def tiles(self, x, mirror=(), overlap=0.5):
        """Logits of overlapping tiles under one Gaussian, placed as nnU-Net places them."""
        missing = np.maximum(np.subtract(self.patch, x.shape[1:]), 0)
        padded = np.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in missing)])
        starts = [
            np.linspace(0, room, math.ceil(room / (size * (1 - overlap))) + 1).round().astype(int)
            for room, size in zip(np.subtract(padded.shape[1:], self.patch), self.patch, strict=True)
        ]
        weight = np.zeros(self.patch)
        weight[tuple(size // 2 for size in self.patch)] = 1
        weight = ndimage.gaussian_filter(weight, np.divide(self.patch, 8), mode="constant")
        sums, weights = np.zeros((self.outputs, *padded.shape[1:])), np.zeros(padded.shape[1:])
        for corner in itertools.product(*starts):
            tile = (..., *map(slice, corner, np.add(corner, self.patch)))
            sums[tile] += self.mirrored(padded[tile], mirror) * weight
            weights[tile] += weight
        return (sums / weights)[(..., *map(slice, missing // 2, missing // 2 + x.shape[1:]))]

    def probabilities(self, logits):
        return special.softmax(logits, 0) if self.softmax else special.expit(logits)
