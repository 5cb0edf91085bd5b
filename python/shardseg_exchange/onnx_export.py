"""Writes a model as an ONNX graph, for any batch and any size that is a multiple of the total stride."""

from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from .files import ExchangeError, PathLike, write_file
from .graph import IMAGE, Node
from .model import METADATA_KEY, Model
from .network import NORM_EPSILON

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

    def tensor(self, layer: Node, key: str, otherwise: float | None = None) -> list[str]:
        """The model's, if it has one. Else `otherwise` for each channel, or nothing."""
        name = f"{layer.name}.{key}"
        if name in self.model.weights:
            return [self.constant(self.model.weights[name], name=name)]
        return [] if otherwise is None else [self.constant(np.full(layer.channels, otherwise))]

    def per_channel(self, operator: str, x: str, layer: Node, key: str) -> str:
        """Leaves `x` as it is if the layer has no such tensor."""
        values = self.model.weights.get(f"{layer.name}.{key}")
        return x if values is None else self.node(operator, x, self.constant(values.reshape(-1, 1, 1, 1)))

    def pad(self, x: str, before: list[int], after: list[int]) -> str:
        return self.node("Pad", x, self.constant([0, 0, *before, 0, 0, *after], "int64"))

    def convolution(self, layer: Node, x: str) -> str:
        before, after = layer.padding()
        missing = [max(-side, 0) for side in after]
        y = self.node(
            "Conv" if layer.kind == "conv" else "ConvTranspose",
            x,
            *self.tensor(layer, "weight"),
            *([] if any(missing) else self.tensor(layer, "bias")),
            strides=layer["stride"],
            dilations=layer["dilation"],
            group=layer["groups"],
            pads=[*before, *(max(side, 0) for side in after)],
        )
        # Past a transposed convolution's last tap there is the bias alone.
        return self.per_channel("Add", self.pad(y, [0, 0, 0], missing), layer, "bias") if any(missing) else y

    def norm(self, layer: Node, x: str) -> str:
        if layer["norm"] != "group":
            operator = "BatchNormalization" if layer["norm"] == "batch" else "InstanceNormalization"
            affine = self.tensor(layer, "weight", 1) + self.tensor(layer, "bias", 0)
            statistics = self.tensor(layer, "running_mean") + self.tensor(layer, "running_var")
            return self.node(operator, x, *affine, *statistics, epsilon=NORM_EPSILON)
        # This opset has no group norm: it is an instance norm over reshaped channels.
        grouped = self.node("Reshape", x, self.constant([0, layer["groups"], -1], "int64"))
        identity = self.constant(np.ones(layer["groups"])), self.constant(np.zeros(layer["groups"]))
        normed = self.node("InstanceNormalization", grouped, *identity, epsilon=NORM_EPSILON)
        y = self.node("Reshape", normed, self.node("Shape", x))
        return self.per_channel("Add", self.per_channel("Mul", y, layer, "weight"), layer, "bias")

    def pool(self, layer: Node, x: str) -> str:
        before, after = layer.padding()
        window = {"kernel_shape": layer["kernel"], "strides": layer["stride"], "pads": before + after}
        if layer.kind == "max_pool":
            return self.node("MaxPool", x, **window)
        return self.node("AveragePool", x, count_include_pad=1, **window)

    def upsample(self, layer: Node, x: str) -> str:
        nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        linear = {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}
        scales = self.constant([1, 1, *layer["factor"]])
        return self.node("Resize", x, "", scales, **(nearest if layer["mode"] == "nearest" else linear))

    def crop(self, layer: Node, x: str) -> str:
        before, after = layer.padding()
        ends = [-side if side else np.iinfo(np.int64).max for side in after]
        return self.node("Slice", x, *(self.constant(row, "int64") for row in (before, ends, [2, 3, 4])))

    def layer(self, layer: Node, x: str, *others: str) -> str:
        match layer.kind:
            case "conv" | "conv_transpose":
                return self.convolution(layer, x)
            case "norm":
                return self.norm(layer, x)
            case "max_pool" | "avg_pool":
                return self.pool(layer, x)
            case "upsample":
                return self.upsample(layer, x)
            case "pad":
                return self.pad(x, *layer.padding())
            case "crop":
                return self.crop(layer, x)
            case "add":
                return reduce(partial(self.node, "Add"), others, x)
            case "concat":
                return self.node("Concat", x, *others, axis=1)
            case "relu":
                return self.node("Relu", x)
            case "leaky_relu":
                return self.node("LeakyRelu", x, alpha=float(layer["slope"]))
            case "prelu":
                return self.per_channel("PRelu", x, layer, "weight")
            case "silu":
                return self.node("Mul", x, self.node("Sigmoid", x))
            case "gelu":
                error = self.node("Erf", self.node("Div", x, self.constant(np.sqrt(2))))
                doubled = self.node("Mul", x, self.node("Add", error, self.constant(1)))
                return self.node("Mul", doubled, self.constant(0.5))
            case "dropout":
                return x
        raise ExchangeError(f"The layer {layer.name!r} has no ONNX form. Use the PyTorch module.")

    def decide(self) -> None:
        """Adds the probabilities, and the labels as the files spell them."""
        if self.model.output == "softmax":
            self.node("Softmax", "logits", axis=1, name="probabilities")
            classes = self.node("ArgMax", "logits", axis=1, keepdims=0)
        elif not self.model.labels.get("regions") and not self.model.labels.get("instances"):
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
    graph, layers = _Graph(model), model.graph().for_prediction()
    values = {IMAGE: "image"}
    for layer in layers:
        values[layer.name] = graph.layer(layer, *(values[source] for source in layer.inputs))
    graph.node("Identity", values[layers[-1].name], name="logits")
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
