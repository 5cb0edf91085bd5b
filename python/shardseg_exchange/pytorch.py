"""A shardseg model as a PyTorch module, whose state has the names of the model file."""

from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise

import torch
from torch import nn

from .files import PathLike
from .graph import IMAGE, Graph, Node
from .model import Model, load_model, save_model
from .network import Layer
from .torch_layers import module_of

MERGES = ("add", "concat")


def _parent(node: Node) -> str:
    return "" if node.kind in MERGES else node.name.rpartition(".")[0]


def _units(graph: Graph) -> list[list[Node]]:
    """What runs as one module: a layer, or a chain such as `a.conv` and `a.norm` that is all of `a`."""
    readers = Counter(source for node in graph.nodes for source in node.inputs)
    readers.update(node.name for node in graph.outputs)
    paths = [node.name.split(".") for node in graph.nodes if node.kind not in MERGES]
    members = Counter(".".join(path[: depth + 1]) for path in paths for depth in range(len(path)))
    units = []
    for parent, group in groupby(graph.nodes, _parent):
        run = list(group)
        chained = all(b.inputs == (a.name,) and readers[a.name] == 1 for a, b in pairwise(run))
        units += [run] if parent and chained and members[parent] == len(run) > 1 else [[node] for node in run]
    return units


class GraphModule(nn.Module):
    """Takes preprocessed images as [N, C, D, H, W], with sizes that are multiples of the total stride."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        graph = model.graph()
        self._outputs = [node.name for node in graph.outputs]
        self._units = _units(graph)
        for unit in self._units:
            if len(unit) > 1:
                self._attach(_parent(unit[0]), nn.Sequential())
            for node in unit:
                if node.kind not in MERGES:
                    self._attach(node.name, module_of(node))
        self.load_state_dict({name: torch.from_numpy(values) for name, values in model.weights.items()})

    @property
    def layers(self) -> list[Layer]:
        return self.model.layers()

    # A layer may be named "train" or "type", which add_module takes for an attribute of PyTorch's.
    def _at(self, path: list[str]) -> nn.Module:
        module: nn.Module = self
        for name in path:
            child = module._modules.get(name)
            if child is None:
                child = module._modules[name] = nn.Module()
            module = child
        return module

    def _attach(self, name: str, module: nn.Module) -> None:
        path = name.split(".")
        module._modules.update(self._at(path)._modules)
        self._at(path[:-1])._modules[path[-1]] = module

    def _run(self, unit: list[Node], inputs: list[torch.Tensor]) -> torch.Tensor:
        if unit[0].kind in MERGES:
            return sum(inputs[1:], inputs[0]) if unit[0].kind == "add" else torch.cat(inputs, 1)
        name = _parent(unit[0]) if len(unit) > 1 else unit[0].name
        result: torch.Tensor = self._at(name.split("."))(inputs[0])
        return result

    def all_logits(self, image: torch.Tensor) -> list[torch.Tensor]:
        """Of each head, finest first. There are several with deep supervision."""
        last_reader = {source: unit[0].name for unit in self._units for source in unit[0].inputs}
        values = {IMAGE: image}
        for unit in self._units:
            values[unit[-1].name] = self._run(unit, [values[source] for source in unit[0].inputs])
            for source in unit[0].inputs:
                if last_reader[source] == unit[0].name and source not in self._outputs:
                    values.pop(source, None)
        return [values[name] for name in self._outputs]

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        """Returns logits."""
        return self.all_logits(image)[0]


UNet = GraphModule


def load_module(path: PathLike) -> GraphModule:
    """In evaluation mode. `path` is a model file, or a run's folder."""
    module = GraphModule(load_model(path))
    module.train(False)
    return module


def save_module(module: GraphModule, path: PathLike) -> None:
    """Writes the module's present weights as a model that shardseg reads."""
    state = module.state_dict()
    weights = {name: state[name].detach().float().cpu().numpy() for name in module.model.weights}
    save_model(replace(module.model, weights=weights), path)
