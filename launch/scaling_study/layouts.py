"""How a rank count splits, and grows, the work."""

from math import prod

from .program import Json


def spatial_shards(ranks: int) -> list[int]:
    """As close to a cube as the count allows, with most on depth, whose halos hide best."""
    divisors = [n for n in range(1, ranks + 1) if ranks % n == 0]
    splits = [[d, h, ranks // (d * h)] for d in divisors for h in divisors if ranks % (d * h) == 0]
    return sorted(min(splits, key=sum), reverse=True)


def strong_settings(split: str, ranks: int) -> Json:
    return {"parallel.shards": spatial_shards(ranks) if split == "spatial" else [1, 1, 1]}


def weak_settings(split: str, ranks: int, base_ranks: int, config: Json) -> Json:
    """Gives each rank the share of `config` that it has among `base_ranks`, as far as strides allow."""
    settings = strong_settings(split, ranks)
    if split == "data":
        return settings | {"data.batch": config["data"]["batch"] // base_ranks * ranks}
    patch = []
    for axis, (now, before) in enumerate(zip(spatial_shards(ranks), spatial_shards(base_ranks), strict=True)):
        stride = prod(level[axis] for level in config["model"]["strides"])
        patch.append(stride * max(1, round(config["data"]["patch"][axis] * now / before / stride)))
    return settings | {"data.patch": patch}
