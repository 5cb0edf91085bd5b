"""`evaluate`."""

from collections.abc import Iterable, Sequence
from typing import Any

from ._calls import Json, call
from ._display import display_handlers
from ._requests import Config, config_request, is_one_volume
from .arrays import Image, PathLike, Readers, is_path
from .errors import InputError

Labels = PathLike | Image


def evaluate(
    prediction: Labels | Iterable[Labels],
    truth: Labels | Iterable[Labels],
    config: Config = None,
    *,
    spacing: Sequence[float] | None = None,
    surfaces: bool = True,
    tolerance: float | None = None,
    instances: bool = False,
    skeletons: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """The content of summary.json, as in `scores["foreground_mean"]["Dice"]`.

    Each side is a folder, a file or an array. Two lists are paired in their order.
    """
    sides: list[Any] = [prediction, truth]
    predictions, truths = ([side] if is_one_volume(side) else list(side) for side in sides)
    if len(predictions) != len(truths) or not truths:
        raise InputError(
            f"There are {len(predictions)} predictions for {len(truths)} truths. Give one for each."
        )
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"The tolerance is {tolerance}. Give a distance of 0 or more.")
    readers = Readers()

    def describe(side: Any, name: str) -> Any:
        return side if is_path(side) else readers.describe(side, name, spacing)

    pairs = [
        {
            "name": f"case_{number:03}",
            "prediction": describe(found, f"Prediction {number}"),
            "truth": describe(wanted, f"Truth {number}"),
        }
        for number, (found, wanted) in enumerate(zip(predictions, truths, strict=True))
    ]
    request: Json = {"pairs": pairs, "tolerance": tolerance, "stoppable": True} | config_request(config)
    request |= {"surfaces": bool(surfaces), "instances": bool(instances), "skeletons": bool(skeletons)}
    # An array has no origin to compare.
    request["shape_only"] = bool(readers)
    scores: Json = call("evaluate", request, readers, display_handlers(quiet or len(pairs) > 1))
    return scores
