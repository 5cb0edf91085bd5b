"""Projects the step time of a volume too large to try, from its exchange plans and stated speeds."""

import math
from dataclasses import dataclass

from .layouts import spatial_shards
from .program import Json, Program, as_flags

COUNTS = [64, 128, 256, 512, 1024]
SETTINGS: Json = {
    "data.patch": [2048, 2048, 2048],
    "data.batch": 1,
    "data.augment": "none",
    "model.widths": [32, 64, 128, 256, 320, 320],
    "precision": "bf16",
    "device": "cuda",
    "train.recompute": False,
}


@dataclass(frozen=True)
class Assumptions:
    gpu_voxels_per_second: float
    gpu_gib: float
    link_gb_per_second: float
    latency_us: float

    def __str__(self) -> str:
        return (
            f"a GPU that trains on {self.gpu_voxels_per_second:.3g} voxels/s and has {self.gpu_gib:g} GiB; "
            f"{self.link_gb_per_second:g} GB/s and {self.latency_us:g} µs a message for each GPU; "
            "no traffic hidden behind compute"
        )


def project(program: Program, assumed: Assumptions) -> list[Json]:
    rows = []
    for ranks in COUNTS:
        shards = spatial_shards(ranks)
        settings = as_flags(SETTINGS | {"parallel.shards": shards})
        job = ["--channels", "1", "--classes", "3", "--ranks", str(ranks), "--memory", "1000T"]
        plan = program.ask(["plan", *job, *settings])
        compute = math.prod(SETTINGS["data.patch"]) / ranks / assumed.gpu_voxels_per_second
        traffic = plan["sent_bytes"] / (assumed.link_gb_per_second * 1e9)
        traffic += plan["collectives"] * assumed.latency_us * 1e-6
        rows.append(
            {
                "ranks": ranks,
                "shards": shards,
                "step_ms": 1000 * (compute + traffic),
                "traffic_ms": 1000 * traffic,
                "speed_up": (compute * ranks / COUNTS[0]) / (compute + traffic),
                "efficiency": compute / (compute + traffic),
                "sent_mib": plan["sent_bytes"] / 2**20,
                "peak_mib": plan["peak_bytes"] / 2**20,
                "note": "projection"
                + ("" if plan["peak_bytes"] <= assumed.gpu_gib * 2**30 else ", does not fit"),
            }
        )
    return rows
