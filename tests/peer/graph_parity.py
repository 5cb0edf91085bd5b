"""As parity.py, for MONAI's MedNeXt and SegResNet and for a graph with every kind of layer.

usage: graph_parity.py BINARY [--seed N] [--set key=value]... [CASE...]
"""

import json
from dataclasses import replace
from pathlib import Path

from parity import TOLERANCE, Trial, main

EVERY_LAYER = json.loads((Path(__file__).resolve().parents[1] / "fixtures/every-layer.json").read_text())
MEDNEXT = {"block": "mednext", "widths": [6, 12, 24]}
SEGRESNET = {"block": "segresnet", "widths": [8, 16, 32]}
DEEPER = {"blocks": [1, 2, 3], "decoder_blocks": [2, 1]}
NETWORKS = {
    "mednext": Trial(model=MEDNEXT),
    "segresnet": Trial(model=SEGRESNET, channels=2),
    "every-layer": Trial(model={"graph": EVERY_LAYER}, twins=True),
}
LAYOUTS = {"one": (1, 1, 1), "six": (3, 2, 1)}

TRIALS = {
    f"{name}-{ranks}": replace(trial, shards=shards)
    for name, trial in NETWORKS.items()
    for ranks, shards in LAYOUTS.items()
}
TRIALS |= {
    f"{name}-{precision}": replace(
        trial,
        shards=(1, 1, 2),
        precision=precision,
        train={"recompute": True, "loss_scale": {"initial": 1024}},
    )
    for name, trial in NETWORKS.items()
    for precision in TOLERANCE
}
TRIALS |= {
    "mednext-options": Trial(
        (1, 3, 1),
        channels=2,
        ignore=True,
        model=MEDNEXT
        | DEEPER
        | {"kernels": [[5, 5, 5]] * 3, "expansions": [2, 3, 4], "deep_supervision": True},
    ),
    "segresnet-options": Trial(
        replicas=2, twins=True, model=SEGRESNET | DEEPER | {"groups": 4, "dropout": 0.3}
    ),
}

if __name__ == "__main__":
    main(TRIALS, __doc__)
