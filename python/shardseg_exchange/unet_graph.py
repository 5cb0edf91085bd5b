"""The graph of a U-Net whose file stores none, as those of version 1 and the importers' may."""

from collections.abc import Iterator

from .files import Json
from .graph import GRAPH_VERSION
from .network import ONE, Layer, Network


def _convolution(layer: Layer, bias: bool) -> Json:
    margins = [0 if layer.kind == "up" else size // 2 for size in layer.kernel]
    return {
        "kind": "conv",
        "channels": layer.channels,
        "kernel": layer.kernel,
        "stride": layer.stride,
        "dilation": ONE,
        "groups": 1,
        "padding": [[margin, margin] for margin in margins],
        "bias": bias,
    }


def _entries(layer: Layer, network: Network) -> Iterator[Json]:
    """Each reads the one before it."""
    name = layer.name
    if layer.kind == "block":
        if len(layer.inputs) > 1:
            yield {"name": f"{name}.concat", "kind": "concat"}
        yield {"name": f"{name}.conv"} | _convolution(layer, bias=network.norm == "none")
        if network.norm != "none":
            yield {
                "name": f"{name}.norm",
                "kind": "norm",
                "norm": network.norm,
                "groups": network.groups,
                "affine": True,
            }
    elif layer.kind == "up":
        yield _convolution(layer, bias=True) | {
            "name": name,
            "kind": "conv_transpose",
            "output_padding": [0, 0, 0],
        }
    elif layer.kind == "head":
        yield {"name": name} | _convolution(layer, bias=True)
    elif layer.kind == "add":
        yield {"name": name, "kind": "add"}
    else:
        kind = "avg_pool" if layer.kind == "average" else "max_pool"
        kernel = ONE if layer.kind == "first" else layer.kernel
        yield {"name": name, "kind": kind, "kernel": kernel, "stride": layer.stride, "padding": [[0, 0]] * 3}
    if layer.slope != 1:
        yield {"name": f"{name}.act", "kind": "leaky_relu", "slope": layer.slope}


def unet_graph(layers: list[Layer], network: Network) -> Json:
    entries = []
    last_entry = {layers[0]: layers[0].name}
    for layer in layers[1:]:
        inputs = [last_entry[source] for source in layer.inputs]
        for entry in _entries(layer, network):
            entries.append(entry | {"inputs": inputs})
            inputs = [entry["name"]]
        (last_entry[layer],) = inputs
    heads = [layer.name for layer in reversed(layers) if layer.kind == "head"]
    return {"version": GRAPH_VERSION, "layers": entries, "outputs": heads}
