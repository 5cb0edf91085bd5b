"""Every block, loss and option of shardseg, written out in PyTorch."""

import itertools
import math

import torch
import torch.nn.functional as F


class Network:
    """Makes each tensor on first use, under its name in model.safetensors."""

    def __init__(self, model, outputs):
        levels = len(model["widths"])
        block = model.get("block", "plain")
        self.model = {
            "block": block,
            "strides": [[1, 1, 1]] + [[2, 2, 2]] * (levels - 1),
            "kernels": [[3, 3, 3]] * levels,
            "blocks": [2 if block == "plain" else 1] * levels,
            "decoder_blocks": [1 if block == "residual" else 2] * (levels - 1),
            "slope": 0.01,
            "freeze": [],
        } | model
        self.outputs = outputs
        self.tensors = {}
        self.step = 0

    def is_frozen(self, name):
        return any(name.startswith(prefix + ".") for prefix in self.model["freeze"])

    def tensor(self, name, *shape, mean=0.0):
        if name not in self.tensors:
            spread = math.sqrt(2 / math.prod(shape[1:])) if len(shape) > 1 else 0.1
            learns = "running" not in name and not self.is_frozen(name)
            self.tensors[name] = (mean + spread * torch.randn(shape)).double().requires_grad_(learns)
        return self.tensors[name]

    def block(self, name, x, width, kernel, stride=1):
        weight = self.tensor(f"{name}.conv.weight", width, x.shape[1], *kernel)
        x = F.conv3d(x, weight, stride=stride, padding=[k // 2 for k in kernel])
        if self.model["norm"] == "none":
            return x + self.tensor(f"{name}.conv.bias", width).view(-1, 1, 1, 1)
        affine = self.tensor(f"{name}.norm.weight", width, mean=1), self.tensor(f"{name}.norm.bias", width)
        if self.model["norm"] != "batch":
            return F.group_norm(x, self.model["groups"] if self.model["norm"] == "group" else width, *affine)
        mean = self.tensor(f"{name}.norm.running_mean", width)
        variance = self.tensor(f"{name}.norm.running_var", width, mean=1)
        return F.batch_norm(x, mean, variance, *affine, training=not self.is_frozen(name + ".conv"))

    def relu(self, x):
        return F.leaky_relu(x, self.model["slope"])

    def unit(self, name, x, width, kernel, stride):
        branch = self.relu(self.block(f"{name}.0", x, width, kernel, stride))
        branch = self.block(f"{name}.1", branch, width, kernel)
        if self.model["block"] == "residual":
            x, stride = F.avg_pool3d(x, stride), [1, 1, 1]
        if x.shape[1] != width or stride != [1, 1, 1]:
            x = self.block(f"{name}.skip", x, width, [1, 1, 1], stride)
        return self.relu(branch + x)

    def encode(self, level, x):
        width, kernel, stride = (self.model[key][level] for key in ("widths", "kernels", "strides"))
        if self.model.get("downsample") == "max_pool":
            x, stride = F.max_pool3d(x, stride), [1, 1, 1]
        for number in range(self.model["blocks"][level]):
            arguments = f"encoder.{level}.{number}", x, width, kernel, stride if number == 0 else [1, 1, 1]
            x = self.relu(self.block(*arguments)) if self.model["block"] == "plain" else self.unit(*arguments)
        return x

    def head(self, level, x):
        weight = self.tensor(f"head.{level}.weight", self.outputs, x.shape[1], 1, 1, 1)
        return F.conv3d(x, weight, self.tensor(f"head.{level}.bias", self.outputs))

    def __call__(self, x):
        """The heads' logits, finest first."""
        widths, kernels = self.model["widths"], self.model["kernels"]
        if self.model["block"] == "residual":
            x = self.relu(self.block("encoder.stem", x, widths[0], kernels[0]))
        skips, heads = [], []
        for level in range(len(widths)):
            skips.append(x := self.encode(level, x))
        for level in reversed(range(len(widths) - 1)):
            name, stride = f"decoder.{level}", self.model["strides"][level + 1]
            weight = self.tensor(f"{name}.up.weight", x.shape[1], widths[level], *stride)
            up = F.conv_transpose3d(x, weight, self.tensor(f"{name}.up.bias", widths[level]), stride)
            x = torch.cat([up, skips[level]], 1)
            for number in range(self.model["decoder_blocks"][level]):
                x = self.relu(self.block(f"{name}.{number}", x, widths[level], kernels[level]))
            if level == 0 or self.model["deep_supervision"]:
                heads.insert(0, self.head(level, x))
        return heads


def soft_skeleton(image, iterations):
    skeleton = torch.zeros_like(image)
    for _ in range(iterations + 1):
        lines = [
            -F.max_pool3d(-image, [1 + 2 * p for p in pad], 1, pad) for pad in torch.eye(3).int().tolist()
        ]
        eroded = torch.stack(lines).amin(0)
        skeleton = skeleton + F.relu(image - F.max_pool3d(eroded, 3, 1, 1)) * (1 - skeleton)
        image = eroded
    return skeleton


def class_targets(labels, outputs, ignore):
    """The targets, and which of them count. `outputs` lists each output's labels."""
    truth = torch.stack([torch.isin(labels, torch.tensor(members)) for members in outputs], 1)
    return truth, (labels != ignore).unsqueeze(1).expand_as(truth)


def instance_targets(ids, ignore, radius=2):
    """Object, core, and the joins to the six neighbours."""
    padded = F.pad(ids, [radius] * 6, value=ignore)

    def beside(step):
        return padded[
            (..., *(slice(radius + s, radius + s + n) for s, n in zip(step, ids.shape[1:], strict=True)))
        ]

    labelled, inside = ids != ignore, ids != 0
    core = inside
    for direction in set(itertools.product((-1, 0, 1), repeat=3)) - {(0, 0, 0)}:
        other = beside([round(radius * along / math.hypot(*direction)) for along in direction])
        core = core & ((other == ids) | (other == ignore))
    neighbours = [beside([side * (a == axis) for a in range(3)]) for axis in range(3) for side in (-1, 1)]
    truth = [inside, core, *(inside & (other == ids) for other in neighbours)]
    keep = [labelled, labelled, *(labelled & (other != ignore) for other in neighbours)]
    return torch.stack(truth, 1), torch.stack(keep, 1)


def head_loss(logits, labels, truth, keep, loss, ignore):
    """Its entropy and Dice terms, and its skeleton term."""
    weights = logits.new_tensor(loss.get("class_weights", [1] * truth.shape[1]))
    if loss["kind"] == "sigmoid":
        each = F.binary_cross_entropy_with_logits(logits, truth, reduction="none") * keep
        entropy = (each.sum((0, 2, 3, 4)) * weights).sum() / (keep.sum((0, 2, 3, 4)) * weights).sum()
        p, y = logits.sigmoid(), truth
    else:
        entropy = F.cross_entropy(logits, labels, weight=weights, ignore_index=ignore)
        p, y, keep = logits.softmax(1)[:, 1:], truth[:, 1:], keep[:, 1:]

    def ratio(above, below):
        axes, smooth = (0, 2, 3, 4) if loss["batch_dice"] else (2, 3, 4), loss.get("smooth", 1e-5)
        return ((above * keep).sum(axes) + smooth) / ((below * keep).sum(axes) + smooth)

    thin_p, thin_y = (soft_skeleton(x, loss.get("skeleton_iterations", 3)) for x in (p, y))
    precision, recall = ratio(thin_p * y, thin_p), ratio(thin_y * p, thin_y)
    plain = loss.get("entropy_weight", 1) * entropy + loss.get("dice_weight", 1) * (
        1 - ratio(2 * p * y, p + y).mean()
    )
    return plain, loss.get("skeleton_weight", 0) * (
        1 - (2 * precision * recall / (precision + recall)).mean()
    )


def total_loss(heads, labels, loss, outputs, ignore):
    """Without `outputs`, the labels are instances."""
    truth, keep = class_targets(labels, outputs, ignore) if outputs else instance_targets(labels, ignore)
    shares = [0.5**level for level in range(len(heads))]
    total = 0
    for share, logits in zip(shares, heads, strict=True):
        d, h, w = (fine // coarse for fine, coarse in zip(labels.shape[1:], logits.shape[2:], strict=True))
        plain, skeleton = head_loss(
            logits, *(x[..., ::d, ::h, ::w] for x in (labels, truth.double(), keep)), loss, ignore
        )
        total = total + plain * share / sum(shares) + (skeleton if share == 1 else 0)
    return total


def build_optimizer(parameters, config, steps):
    """The optimizer and its schedule."""
    common = {"lr": config["lr"], "weight_decay": config["weight_decay"]}
    if config["kind"] == "sgd":
        optimizer = torch.optim.SGD(parameters, momentum=config["momentum"], nesterov=True, **common)
    else:
        optimizer = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[config["kind"]](
            parameters, **common
        )
    schedulers = torch.optim.lr_scheduler
    if warmup := config.get("warmup"):
        return optimizer, schedulers.LinearLR(optimizer, 1 / warmup, total_iters=warmup - 1)
    return optimizer, {
        "constant": lambda: schedulers.ConstantLR(optimizer, 1),
        "poly": lambda: schedulers.PolynomialLR(optimizer, steps, 0.9),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimizer, steps),
        "cosine_restarts": lambda: schedulers.CosineAnnealingWarmRestarts(
            optimizer, steps // config["cycles"]
        ),
    }[config["schedule"]]()
