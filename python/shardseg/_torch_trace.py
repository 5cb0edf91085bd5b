"""Runs a module on tensors without values, and writes down what is done to the image."""

import copy
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from ._torch_layers import TRANSLATIONS, Layer, Unsupported
from .errors import InputError

PLUMBING = (Path(torch.__file__).parent, Path(__file__).parent)
# These would read values, or let them leave unseen.
ESCAPES = ("__bool__", "__float__", "__int__", "__setitem__", "item", "numpy", "tolist")
CHANGED_BY_VIEW = "was changed in place through a view, which a graph cannot follow"


def _tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors_in(part)]
    return [value] if isinstance(value, torch.Tensor) else []


def _as_placeholders(module: torch.nn.Module) -> torch.nn.Module:
    """A copy whose tensors have no values, and are shared where the module's are."""
    made: dict[int, Any] = {}
    for tensor in (*module.parameters(), *module.buffers()):
        empty = torch.empty_like(
            tensor, device="meta", dtype=torch.float32 if tensor.is_floating_point() else None
        )
        made[id(tensor)] = torch.nn.Parameter(empty) if isinstance(tensor, torch.nn.Parameter) else empty
    return copy.deepcopy(module, made).train()


class Source(NamedTuple):
    layer: str
    tensor: torch.Tensor  # Held, so that no other gets its id.
    version: int

    def has_changed(self) -> bool:
        """Views share one count of the writes in place."""
        return bool(self.tensor._version != self.version)


class Trace(TorchFunctionMode):
    def __init__(self, module: torch.nn.Module, image: torch.Tensor) -> None:
        super().__init__()
        self.layers: list[dict[str, Any]] = []
        self.tensor_names: dict[str, str] = {}  # The graph's, by the module's.
        self.output = ""
        self.outputs = 0
        self._state = module.state_dict(keep_vars=True)
        self._module_names: dict[int, list[str]] = {}
        for name, tensor in self._state.items():
            self._module_names.setdefault(id(tensor), []).append(name)
        self._sources = {id(image): Source("image", image, image._version)}
        self._scopes = [""]
        for name, part in module.named_modules():
            part.register_forward_pre_hook(lambda *_, name=name: self._scopes.append(name))
            part.register_forward_hook(lambda *_: self._leave_scope())

    def _leave_scope(self) -> None:
        self._scopes.pop()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Sequence[Any] = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        given = map(id, _tensors_in([arguments, keywords]))
        sources = [self._sources[key] for key in given if key in self._sources]
        if not sources:
            return function(*arguments, **keywords)
        name = function.__name__
        is_stale = any(source.has_changed() for source in sources)
        try:
            if name in ESCAPES:
                raise Unsupported("shardseg has no layer for it")
            result = function(*arguments, **keywords)
            if _tensors_in(result):
                if is_stale:
                    raise Unsupported(f"its input {CHANGED_BY_VIEW}")
                self._add(self._translate(name, arguments, keywords), result)
        except Unsupported as reason:
            raise InputError(self._complaint(name, str(reason))) from None
        return result

    @staticmethod
    def _translate(name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Layer:
        translation = TRANSLATIONS.get(name.strip("_"))
        if translation is None:
            raise Unsupported("shardseg has no layer for it")
        try:
            return translation(*arguments, **keywords)
        except TypeError:
            raise Unsupported("shardseg has no layer for it with these arguments") from None

    def _complaint(self, operation: str, reason: str) -> str:
        frames = reversed(traceback.extract_stack())
        frame = next(each for each in frames if not any(map(Path(each.filename).is_relative_to, PLUMBING)))
        return (
            f"{self._scopes[-1] or 'The module'} calls {operation} at {frame.filename}:{frame.lineno}, and "
            f"{reason}. docs/python.md lists what a module may use."
        )

    def _add(self, layer: Layer, result: Any) -> None:
        if not isinstance(result, torch.Tensor):
            raise Unsupported("a layer has only one result")
        if any(id(tensor) not in self._sources for tensor in layer.inputs):
            raise Unsupported("a layer's inputs must all come from the image")
        inputs = [self._sources[id(tensor)].layer for tensor in layer.inputs]
        name = inputs[0]
        if layer.kind:
            name = self._claim(layer)
            self.layers.append({"name": name, "kind": layer.kind, "inputs": inputs, **layer.keys})
        self._sources[id(result)] = Source(name, result, result._version)

    def _claim(self, layer: Layer) -> str:
        """Names a layer, after its module if it can, so that its tensors keep their names."""
        tensors = {role: self._module_names.get(id(t)) for role, t in layer.tensors.items() if t is not None}
        held = {role: names for role, names in tensors.items() if names}
        if len(held) < len(tensors):
            raise Unsupported("its weights are computed, where a layer needs parameters of its own")
        if any(names[0] in self.tensor_names for names in held.values()):
            raise Unsupported("another layer has used its weights, which layers cannot share")
        name = f"layer/{len(self.layers)}/{self._scopes[-1]}".rstrip("/")
        owner = next((names[0].rpartition(".")[0] for names in held.values()), "")
        if owner not in ("", "image") and all(names[0] == f"{owner}.{role}" for role, names in held.items()):
            name = owner
        self.tensor_names |= {alias: f"{name}.{role}" for role, names in held.items() for alias in names}
        return name

    def finish(self, logits: Any) -> None:
        """Drops what the logits do not depend on."""
        if not isinstance(logits, torch.Tensor) or id(logits) not in self._sources:
            raise InputError(
                f"In training, the module returns a {type(logits).__name__}. "
                "Make it return one tensor of logits."
            )
        source = self._sources[id(logits)]
        if source.has_changed():
            raise InputError(f"The module's result {CHANGED_BY_VIEW}. Make that change on a copy.")
        self.output, self.outputs = source.layer, logits.shape[1]
        needed = {self.output}
        for layer in reversed(self.layers):
            needed.update(layer["inputs"] if layer["name"] in needed else ())
        self.layers = [layer for layer in self.layers if layer["name"] in needed]
        self.tensor_names = {
            alias: name for alias, name in self.tensor_names.items() if name.rpartition(".")[0] in needed
        }


def trace(module: Any, channels: int, size: Sequence[int]) -> Trace:
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"from_torch takes a torch.nn.Module, and this is a {type(module).__name__}.")
    try:
        with torch.inference_mode(False):  # Whose tensors have no versions.
            placeholders = _as_placeholders(module)
            image = torch.empty(2, channels, *size, device="meta")
            with torch.no_grad(), Trace(placeholders, image) as traced:
                logits = placeholders(image)
    except InputError:
        raise
    except (RuntimeError, ValueError, TypeError, AssertionError) as error:
        raise InputError(
            f"The module cannot run on [2, {channels}, {', '.join(map(str, size))}]: {error}. "
            "Check `channels`, or give a `patch` that it takes."
        ) from error
    traced.finish(logits)
    result: Trace = traced
    return result
