"""Projects the step time of a volume too large to try, by the time model of `shardseg plan`."""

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
    gpu_voxels_per_second: float | None
    gpu_gib: float
    link_gb_per_second: float
    latency_us: float
    bench: str | None

    def flags(self) -> list[str]:
        link = ["--link-gb-per-second", str(self.link_gb_per_second), "--latency-us", str(self.latency_us)]
        return link + (["--bench", self.bench] if self.bench else [])

    def __str__(self) -> str:
        pace = f"the speeds in {self.bench}" if self.bench else "plan's usual speeds"
        if self.gpu_voxels_per_second:
            pace = f"{self.gpu_voxels_per_second:.3g} voxels/s"
        return (
            f"a GPU with {pace} and {self.gpu_gib:g} GiB; "
            f"{self.link_gb_per_second:g} GB/s and {self.latency_us:g} µs a message for each GPU; "
            "no traffic hidden behind compute"
        )


def project(program: Program, assumed: Assumptions) -> list[Json]:
    rows: list[Json] = []
    for ranks in COUNTS:
        shards = spatial_shards(ranks)
        settings = as_flags(SETTINGS | {"parallel.shards": shards})
        job = ["--channels", "1", "--classes", "3", "--ranks", str(ranks), "--memory", "1000T"]
        plan = program.ask(["plan", *job, *settings, *assumed.flags()])
        traffic = plan["estimate"]["parts"]["traffic"]
        compute = plan["step_seconds"] - traffic
        if assumed.gpu_voxels_per_second:
            compute = math.prod(SETTINGS["data.patch"]) / ranks / assumed.gpu_voxels_per_second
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
