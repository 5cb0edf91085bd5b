"""`train` and `plan`."""

import json
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._calls import Json, call
from ._display import display_handlers
from ._requests import Config, Data, config_request, data_request
from .arrays import PathLike, Readers

Callback = Callable[[dict[str, float]], object]


@dataclass(frozen=True)
class Run:
    """It stands for its folder wherever a path is wanted."""

    folder: Path
    steps: int
    finished: bool
    dice: float | None
    """Of the final weights, on the whole validation volumes."""

    def __fspath__(self) -> str:
        return str(self.folder)

    def metrics(self) -> list[Json]:
        """The lines of metrics.jsonl."""
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_bytes().splitlines()]

    def summary(self) -> Json:
        """The scores of the last validation, as `evaluate` gives them."""
        scores: Json = json.loads((self.folder / "summary.json").read_bytes())
        return scores


def _with_plain_numbers(callback: Callback) -> Callable[[Json], object]:
    return lambda line: callback(
        {key: math.nan if value is None else value for key, value in line.items()}
        | {"step": int(line["step"])}
    )


def train(
    data: Data,
    out: PathLike,
    config: Config = None,
    *,
    spacing: Sequence[float] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    stop_at: int = 0,
    on_step: Callback | None = None,
    on_validation: Callback | None = None,
    quiet: bool = False,
) -> Run:
    """Trains into the folder `out`, as `shardseg train` does. Under a launcher, all ranks call it alike.

    `data` is a data set's folder, or (image, labels) pairs in a list, or in a dict by their names. `spacing`
    is that of all arrays that are no `Volume`. Rank 0 runs the callbacks, with a line of metrics.jsonl.
    Ctrl-C, or an exception in a callback, is raised once a checkpoint is written.
    """
    callbacks = {"on_step": on_step, "on_validation": on_validation}
    handlers = {kind: _with_plain_numbers(callback) for kind, callback in callbacks.items() if callback}
    request: Json = {kind: kind in handlers for kind in callbacks} | config_request(config)
    request |= {"out": Path(out), "resume": bool(resume), "overwrite": bool(overwrite)}
    request |= {"stop_at": operator.index(stop_at), "together": True, "stoppable": True}
    readers = Readers()
    with data_request(data, spacing, readers) as source:
        answer = call("train", request | source, readers, {**handlers, **display_handlers(quiet)})
    return Run(Path(out), **answer)


def plan(
    data: Data | None = None,
    config: Config = None,
    *,
    spacing: Sequence[float] | None = None,
    channels: int | None = None,
    classes: int | None = None,
    ranks: int | None = None,
    ranks_per_machine: int | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    bench: PathLike | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """What `shardseg plan --json` prints. Its "config" can be given to `train`."""
    counts = {"channels": channels, "classes": classes, "ranks": ranks, "threads": threads}
    counts["ranks_per_machine"] = ranks_per_machine
    request: Json = {key: operator.index(count) for key, count in counts.items() if count is not None}
    request |= {"memory": None if memory is None else str(memory), "bench": bench, "stoppable": True}
    readers = Readers()
    with data_request(data, spacing, readers) as source:
        answer: Json = call(
            "plan", request | source | config_request(config), readers, display_handlers(quiet)
        )
    return answer
