"""Times the step that gpu-acceptance gives shardseg, in PyTorch with autocast and channels last.

usage: pytorch_step.py DEVICE PATCH PRECISION STEPS eager|compiled true|false

The last says whether cuDNN's engines are timed.
"""

import itertools
import statistics
import sys
import time

import torch
from torch import Tensor, nn

WIDTHS = [32, 64, 128, 256, 320]
BATCH = 2
CLASSES = 3
WARM_UP = 3


def level(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels, step in ((inputs, stride), (outputs, 1)):
        convolution = nn.Conv3d(channels, outputs, 3, step, 1, bias=False)
        layers += [convolution, nn.BatchNorm3d(outputs), nn.LeakyReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(WIDTHS))
        self.down = nn.ModuleList([level(1, WIDTHS[0], 1), *(level(*pair, 2) for pair in pairs)])
        self.widen = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, 2) for fine, coarse in pairs[::-1])
        self.up = nn.ModuleList(level(2 * fine, fine, 1) for fine, _ in pairs[::-1])
        self.head = nn.Conv3d(WIDTHS[0], CLASSES, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            x = down(x)
            skips.append(x)
        for widen, up, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = up(torch.cat([widen(x), skip], 1))
        logits: Tensor = self.head(x)
        return logits


def loss_of(logits: Tensor, labels: Tensor) -> Tensor:
    p = logits.softmax(1)
    y = torch.zeros_like(p).scatter_(1, labels.unsqueeze(1), 1)
    voxels = (0, 2, 3, 4)
    dice = (2 * (p * y).sum(voxels) + 1e-5) / (p.sum(voxels) + y.sum(voxels) + 1e-5)
    return nn.functional.cross_entropy(logits, labels) + 1 - dice[1:].mean()


def main(device: str, patch: int, precision: str, steps: int, mode: str, tune: bool) -> None:
    torch.backends.cudnn.benchmark = tune
    net = UNet().to(device, memory_format=torch.channels_last_3d)
    optimizer = torch.optim.SGD(net.parameters(), 1e-3, 0.99, weight_decay=3e-5, nesterov=True)
    scaler = torch.GradScaler(device, enabled=precision == "fp16")
    images = torch.randn(BATCH, 1, patch, patch, patch, device=device)
    labels = torch.randint(CLASSES, (BATCH, patch, patch, patch), device=device)

    def forward() -> Tensor:
        with torch.autocast(device, torch.float16 if precision == "fp16" else torch.bfloat16):
            logits = net(images)
        return loss_of(logits.float(), labels)

    compute_loss = torch.compile(forward, fullgraph=True) if mode == "compiled" else forward
    seconds = []
    for _ in range(WARM_UP + steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = compute_loss()
        torch.autograd.backward(scaler.scale(loss))
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(net.parameters(), 12)
        scaler.step(optimizer)
        scaler.update()
        loss.item()  # Waits for the device.
        seconds.append(time.perf_counter() - start)
        if device == "cuda" and len(seconds) == WARM_UP:
            torch.cuda.reset_peak_memory_stats()  # The warm-up tries out engines with large workspaces.
    print(
        f"figure: {1e3 * statistics.median(seconds[WARM_UP:]):.2f} ms a step in PyTorch {torch.__version__}"
    )
    if device == "cuda":
        print(f"figure: {torch.cuda.max_memory_allocated() >> 20} MiB of tensors, after the warm-up")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3], int(sys.argv[4]), sys.argv[5], sys.argv[6] == "true")
