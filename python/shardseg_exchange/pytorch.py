"""A shardseg model as a PyTorch module, whose state has the names of the model file."""

from collections import OrderedDict
from dataclasses import replace

import torch
from torch import nn

from .files import PathLike
from .model import Model, load_model, save_model
from .network import NORM_EPSILON, Layer, Network


def _norm(network: Network, channels: int) -> nn.Module:
    if network.norm == "batch":
        return nn.BatchNorm3d(channels, NORM_EPSILON)
    if network.norm == "instance":
        return nn.InstanceNorm3d(channels, NORM_EPSILON, affine=True)
    return nn.GroupNorm(network.groups, channels, NORM_EPSILON) if network.norm == "group" else nn.Identity()


def _module(layer: Layer, network: Network) -> nn.Module:
    d, h, w = layer.kernel
    kernel, stride = (d, h, w), (layer.stride[0], layer.stride[1], layer.stride[2])
    match layer.kind:
        case "block":
            padding, bias = (d // 2, h // 2, w // 2), network.norm == "none"
            conv = nn.Conv3d(layer.in_channels, layer.channels, kernel, stride, padding, bias=bias)
            activation = nn.Identity() if layer.slope == 1 else nn.LeakyReLU(layer.slope)
            return nn.Sequential(OrderedDict(conv=conv, norm=_norm(network, layer.channels), act=activation))
        case "up":
            return nn.ConvTranspose3d(layer.in_channels, layer.channels, kernel, stride)
        case "head":
            return nn.Conv3d(layer.in_channels, layer.channels, 1)
        case "average":
            return nn.AvgPool3d(kernel)
        case _:
            return nn.MaxPool3d(1 if layer.kind == "first" else kernel, stride)


class UNet(nn.Module):
    """Takes preprocessed images as [N, C, D, H, W], with sizes that are multiples of the total stride."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.layers = model.layers()
        for layer in self.layers:
            if layer.kind not in ("image", "add"):
                self._attach(layer.name, _module(layer, model.network))
        self.load_state_dict({name: torch.from_numpy(values) for name, values in model.weights.items()})

    def _attach(self, path: str, module: nn.Module) -> None:
        *parents, name = path.split(".")
        owner: nn.Module = self
        for parent in parents:
            if not hasattr(owner, parent):
                owner.add_module(parent, nn.Module())
            owner = owner.get_submodule(parent)
        owner.add_module(name, module)

    def all_logits(self, image: torch.Tensor) -> list[torch.Tensor]:
        """Of each head, finest first. There are several with deep supervision."""
        last_reader = {source.name: layer.name for layer in self.layers for source in layer.inputs}
        values = {"image": image}
        for layer in self.layers[1:]:
            inputs = [
                values.pop(x.name) if last_reader[x.name] == layer.name else values[x.name]
                for x in layer.inputs
            ]
            if layer.kind == "add":
                values[layer.name] = nn.functional.leaky_relu(inputs[0] + inputs[1], layer.slope)
            else:
                values[layer.name] = self.get_submodule(layer.name)(
                    torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0]
                )
        return [values[layer.name] for layer in reversed(self.layers) if layer.kind == "head"]

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        """Returns logits."""
        return self.all_logits(image)[0]


def load_module(path: PathLike) -> UNet:
    """In evaluation mode. `path` is a model file, or a run's folder."""
    module = UNet(load_model(path))
    module.train(False)
    return module


def save_module(module: UNet, path: PathLike) -> None:
    """Writes the module's present weights as a model that shardseg reads."""
    state = module.state_dict()
    weights = {name: state[name].detach().float().cpu().numpy() for name in module.model.weights}
    save_model(replace(module.model, weights=weights), path)
