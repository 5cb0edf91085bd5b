"""The parts that several requests share: a config, and a data set."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from ._calls import Json
from .arrays import Image, PathLike, Readers, Volume, is_path
from .errors import InputError

Config: TypeAlias = Mapping[str, Any] | PathLike | None
Case: TypeAlias = tuple[Image, Image] | tuple[PathLike, PathLike]
Data: TypeAlias = PathLike | Case | Iterable[Case] | Mapping[str, Case]


def config_request(config: Config) -> Json:
    if config is None or isinstance(config, Mapping):
        return {"config": dict(config or {})}
    if not is_path(config):
        raise InputError(f"The config is a {type(config).__name__}. Give a dict, or the path of a JSON file.")
    return {"config_file": config}


def is_one_volume(value: object) -> bool:
    return is_path(value) or isinstance(value, Volume) or hasattr(value, "shape")


def _cases(data: Any) -> dict[str, Any]:
    remedy = "Give a folder, or a list or dict of (image, labels) pairs."
    if is_one_volume(data) or not isinstance(data, Iterable):
        raise InputError(f"The data is a {type(data).__name__}. {remedy}")
    if isinstance(data, Mapping):
        cases = {str(name): case for name, case in data.items()}
    else:
        listed = [data] if isinstance(data, tuple) and data and is_one_volume(data[0]) else data
        cases = {f"case_{number:03}": case for number, case in enumerate(listed)}
    if not cases:
        raise InputError(f"The data has no case. {remedy}")
    for name, case in cases.items():
        if not isinstance(case, tuple | list) or len(case) != 2:
            raise InputError(f"{name} is no pair. {remedy}")
    return cases


@contextmanager
def data_request(data: Data | None, spacing: Sequence[float] | None, readers: Readers) -> Iterator[Json]:
    cases = {} if data is None or is_path(data) else _cases(data)
    are_files = {is_path(volume) for case in cases.values() for volume in case}
    if are_files == {False}:
        yield {
            "cases": [
                {
                    "name": name,
                    "image": readers.describe(image, f"The image of {name}", spacing),
                    "labels": readers.describe(labels, f"The labels of {name}"),
                }
                for name, (image, labels) in cases.items()
            ]
        }
    elif False in are_files:
        raise InputError("The data mixes paths and arrays. Give only one kind.")
    elif spacing is not None:
        raise InputError("`spacing` is for arrays, and files have their own. Leave it out.")
    elif len(cases) > 1:
        with tempfile.TemporaryDirectory() as folder:
            listed = [{"image": _whole(image), "label": _whole(labels)} for image, labels in cases.values()]
            Path(folder, "cases.json").write_text(json.dumps({"training": listed}))
            yield {"data": Path(folder, "cases.json")}
    else:
        yield next(({"images": [image], "label": labels} for image, labels in cases.values()), {"data": data})


def _whole(path: PathLike) -> str:
    return os.fspath(path) if "://" in os.fspath(path) else os.path.abspath(path)
