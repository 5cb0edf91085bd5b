"""Writes a model as an ONNX graph, for any batch and any size that is a multiple of the total stride."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from .files import ExchangeError, PathLike, write_file
from .model import METADATA_KEY, Model
from .network import NORM_EPSILON, Layer

# Old enough for every runtime in use.
OPSET, IR_VERSION = 13, 7
LARGEST_FILE = 2**31 - 2**24


class _Graph:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any, dtype: str = "float32", name: str = "") -> str:
        name = name or f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weights(self, owner: str, *keys: str) -> list[str]:
        """Those that the model has."""
        names = [f"{owner}.{key}" for key in keys if f"{owner}.{key}" in self.model.weights]
        return [self.constant(self.model.weights[name], name=name) for name in names]

    def norm(self, name: str, x: str) -> str:
        network = self.model.network
        if network.norm == "none":
            return x
        if network.norm != "group":
            operator = "BatchNormalization" if network.norm == "batch" else "InstanceNormalization"
            keys = ("weight", "bias", "running_mean", "running_var")
            return self.node(operator, x, *self.weights(name, *keys), epsilon=NORM_EPSILON)
        # This opset has no group norm: it is an instance norm over reshaped channels.
        grouped = self.node("Reshape", x, self.constant([0, network.groups, -1], "int64"))
        identity = self.constant(np.ones(network.groups)), self.constant(np.zeros(network.groups))
        normed = self.node("InstanceNormalization", grouped, *identity, epsilon=NORM_EPSILON)
        y = self.node("Reshape", normed, self.node("Shape", x))
        for operator, key in (("Mul", "weight"), ("Add", "bias")):
            y = self.node(
                operator, y, self.constant(self.model.weights[f"{name}.{key}"].reshape(-1, 1, 1, 1))
            )
        return y

    def layer(self, layer: Layer, inputs: list[str]) -> str:
        x = self.node("Concat", *inputs, axis=1) if layer.kind == "block" and len(inputs) > 1 else inputs[0]
        match layer.kind:
            case "add":
                x = self.node("Add", *inputs)
            case "block":
                filters = self.weights(f"{layer.name}.conv", "weight", "bias")
                x = self.node(
                    "Conv", x, *filters, strides=layer.stride, pads=[k // 2 for k in layer.kernel] * 2
                )
                x = self.norm(f"{layer.name}.norm", x)
            case "up":
                x = self.node(
                    "ConvTranspose", x, *self.weights(layer.name, "weight", "bias"), strides=layer.stride
                )
            case "head":
                x = self.node("Conv", x, *self.weights(layer.name, "weight", "bias"), name="logits")
            case "max" | "average" | "first":
                operator = "AveragePool" if layer.kind == "average" else "MaxPool"
                window = (1, 1, 1) if layer.kind == "first" else layer.kernel
                x = self.node(operator, x, kernel_shape=window, strides=layer.stride)
        return x if layer.slope == 1 else self.node("LeakyRelu", x, alpha=float(layer.slope))

    def decide(self) -> None:
        """Adds the probabilities, and the labels as the files spell them."""
        if self.model.output == "softmax":
            self.node("Softmax", "logits", axis=1, name="probabilities")
            classes = self.node("ArgMax", "logits", axis=1, keepdims=0)
        elif not self.model.labels.get("regions"):
            # The likeliest label above 0.5: the background competes with a logit of 0.
            self.node("Sigmoid", "logits", name="probabilities")
            padded = self.node("Pad", "logits", self.constant([0, 1, *[0] * 8], "int64"))
            classes = self.node("ArgMax", padded, axis=1, keepdims=0)
        else:
            self.node("Sigmoid", "logits", name="probabilities")
            classes = self.constant(0, "int64")
            for output, region in enumerate(self.model.regions()):
                logit = self.node("Gather", "logits", self.constant(output, "int64"), axis=1)
                inside = self.node("Greater", logit, self.constant(0))
                classes = self.node("Where", inside, self.constant(region["paints"], "int64"), classes)
        self.node("Gather", self.constant(self.model.labels["values"], "int64"), classes, name="labels")


def export_onnx(model: Model, path: PathLike) -> None:
    if sum(tensor.nbytes for tensor in model.weights.values()) > LARGEST_FILE:
        raise ExchangeError("The weights pass the 2 GiB that an ONNX file can hold. Use the PyTorch module.")
    graph, layers = _Graph(model), model.layers()
    values = {"image": "image"}
    for layer in layers[1:]:
        if layer.kind != "head" or layer is layers[-1]:
            values[layer.name] = graph.layer(layer, [values[source.name] for source in layer.inputs])
    graph.decide()

    def port(name: str, kind: int, *channels: int) -> Any:
        return helper.make_tensor_value_info(name, kind, ["batch", *channels, "depth", "height", "width"])

    inputs = [port("image", TensorProto.FLOAT, model.channels)]
    outputs = [port(name, TensorProto.FLOAT, layers[-1].channels) for name in ("logits", "probabilities")]
    outputs.append(port("labels", TensorProto.INT64))
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "shardseg", inputs, outputs, graph.constants),
        producer_name="shardseg",
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    helper.set_model_props(exported, {METADATA_KEY: model.description()})
    write_file(Path(path), [exported.SerializeToString()])
