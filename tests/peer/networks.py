"""References for the networks beyond the U-Nets: MONAI's own, and every-layer.json written out by hand."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from methods import Network
from monai.networks.nets import MedNeXt, SegResNet

MONAI_BLOCKS = ("mednext", "segresnet")


class Random:
    """src/core/random.h. Its numbers are arrays, in which NumPy lets integers wrap."""

    GOLDEN = np.uint64(0x9E3779B97F4A7C15)

    def __init__(self, seed):
        self.key = self.mix(np.array(seed, np.uint64, ndmin=1) + self.GOLDEN)

    @staticmethod
    def mix(x):
        x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return x ^ (x >> np.uint64(31))

    def bits(self, counters):
        return self.mix(self.key + (np.array(counters, np.uint64, ndmin=1) + np.uint64(1)) * self.GOLDEN)

    def fork(self, *purposes):
        for purpose in purposes:
            for number in purpose.encode() if isinstance(purpose, str) else [purpose]:
                self = Random(self.bits(number) ^ self.key)
        return self

    def uniform(self, count):
        return (self.bits(np.arange(count)) >> np.uint64(40)) * 2.0**-24


def dropout(x, name, step, rate, whole_channels=False):
    """With the mask that shardseg draws for train.seed 0 and one pass a step."""
    shape = [*([1, 1, 1] if whole_channels else x.shape[2:]), x.shape[1]]
    layer = Random(0).fork("dropout", name, step, 0)
    kept = [layer.fork(sample).uniform(math.prod(shape)) >= np.float32(rate) for sample in range(len(x))]
    return x * torch.tensor(np.stack(kept)).view(-1, *shape).movedim(-1, 1) / (1 - rate)


def monai_network(model, channels, outputs):
    """The module that a config's `model` section stands for."""
    levels = len(model["widths"])
    common = {"init_filters": model["widths"][0], "in_channels": channels, "out_channels": outputs}
    if model["block"] == "segresnet":
        return SegResNet(
            blocks_down=model.get("blocks", [1, 2, 2, *[4] * levels][:levels]),
            blocks_up=model.get("decoder_blocks", [1] * (levels - 1))[::-1],
            norm=("group", {"num_groups": model.get("groups", 8)}),
            dropout_prob=model.get("dropout"),
            **common,
        )
    *blocks, bottleneck_blocks = model.get("blocks", [2] * levels)
    *expansions, bottleneck_expansion = model.get("expansions", [2] * levels)
    return MedNeXt(
        encoder_expansion_ratio=expansions,
        decoder_expansion_ratio=expansions[::-1],
        bottleneck_expansion_ratio=bottleneck_expansion,
        kernel_size=model.get("kernels", [[3]])[0][0],
        deep_supervision=model["deep_supervision"],
        use_residual_connection=True,
        blocks_down=blocks,
        blocks_bottleneck=bottleneck_blocks,
        blocks_up=model.get("decoder_blocks", [2] * (levels - 1))[::-1],
        **common,
    )


class Monai:
    """MONAI's module, behind the interface of `methods.Network`."""

    def __init__(self, model, channels, outputs):
        self.module = monai_network(model, channels, outputs)
        self.step = 0
        with torch.no_grad():  # A norm's ones and zeros would hide a mix-up.
            for vector in (tensor for tensor in self.module.parameters() if tensor.dim() == 1):
                vector += 0.1 * torch.randn_like(vector)
        self.tensors = dict(self.module.double().named_parameters())
        if rate := model.get("dropout"):
            self.module.dropout.forward = lambda x: dropout(x, "dropout", self.step, rate, True)

    def __call__(self, x):
        heads = self.module(x)
        return list(heads) if isinstance(heads, tuple) else [heads]


class EveryLayer(Network):
    def conv(self, name, x, channels, kernel=(3, 3, 3), bias=True, groups=1, **options):
        weight = self.tensor(f"{name}.weight", channels, x.shape[1] // groups, *kernel)
        return F.conv3d(
            x, weight, self.tensor(f"{name}.bias", channels) if bias else None, groups=groups, **options
        )

    def transposed(self, name, x, channels, kernel, groups=1, **options):
        weight = self.tensor(f"{name}.weight", x.shape[1], channels // groups, kernel, kernel, kernel)
        return F.conv_transpose3d(
            x, weight, self.tensor(f"{name}.bias", channels), 2, groups=groups, **options
        )

    def affine(self, name, x):
        return self.tensor(f"{name}.weight", x.shape[1], mean=1), self.tensor(f"{name}.bias", x.shape[1])

    def batch_norm(self, name, x):
        mean = self.tensor(f"{name}.running_mean", x.shape[1])
        variance = self.tensor(f"{name}.running_var", x.shape[1], mean=1)
        return F.batch_norm(x, mean, variance, *self.affine(name, x), training=True)

    def __call__(self, x):
        x = dropout(self.conv("stem", x, 6, padding=1), "stem.drop", self.step, 0.2)
        x = F.prelu(self.batch_norm("stem.norm", x), self.tensor("stem.act.weight", 6, mean=0.2))
        x = F.gelu(self.conv("dilated.conv", x, 8, bias=False, groups=2, dilation=(2, 2, 3), padding="same"))
        x = F.instance_norm(x, None, None, *self.affine("dilated.norm", x))
        skip = x + F.silu(
            F.group_norm(self.conv("depthwise.conv", x, 8, (3, 5, 3), groups=8, padding="same"), 2)
        )

        strided = self.conv("strided", F.pad(skip, (0, 1, 0, 0, 1, 1)), 5, (4, 2, 3), stride=2)
        x = torch.cat([F.max_pool3d(skip, 3, 2, 1), strided, F.avg_pool3d(skip, 2)], 1)
        x = F.leaky_relu(F.group_norm(x, 3, *self.affine("half.norm", x)), 0.1)
        x = dropout(x, "half.drop", self.step, 0.25, whole_channels=True)
        half = F.pad(F.relu(self.conv("valid.conv", x, 6)), (0, 2, 2, 0, 1, 1))

        x = self.conv("bottom.conv", F.avg_pool3d(half, 3, 2, 1), 4, (1, 1, 1))
        x = F.prelu(x, self.tensor("bottom.act.weight", 1, mean=0.2))

        transposed = self.transposed("transposed", x, 6, 3, groups=2, padding=1, output_padding=1)
        x = torch.cat([transposed, F.interpolate(x, scale_factor=2), half], 1)
        middle = self.batch_norm(
            "middle.norm", self.conv("middle.conv", x, 8, (1, 3, 3), False, padding="same")
        )

        wide = self.transposed("wide", middle, 8, 4)[:, :, 1:-1, :-2, 2:]
        x = F.gelu(wide + F.interpolate(middle, scale_factor=2, mode="trilinear") + skip)
        return [
            self.conv(name, y, self.outputs, (1, 1, 1)) for name, y in (("head", x), ("coarse_head", middle))
        ]


def reference_network(model, channels, outputs):
    """Has its `tensors` after a first call, and returns the heads' logits, finest first."""
    if "graph" in model:
        return EveryLayer({"widths": []}, outputs)
    if model.get("block") in MONAI_BLOCKS:
        return Monai(model, channels, outputs)
    return Network(model, outputs)
