"""Runs the library's calls on one thread of its own, while the caller's hears Ctrl-C and runs callbacks."""

import atexit
import ctypes
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

from ._library import HostLink, Read, Tell, library
from .arrays import Reader
from .errors import Error, InputError, Stopped

Json = dict[str, Any]
Handlers = Mapping[str, Callable[[Any], object]]
Tasks = SimpleQueue["Task | None"]

FAILURES: dict[str, type[Error]] = {"input_error": InputError, "error": Error, "stopped": Stopped}
# The library waits for these, so that they see the run as it is then.
CALLBACKS = ("on_step", "on_validation")
POLL_SECONDS = 0.1

_in_callback = threading.local()


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r} is a {type(value).__name__}")


class Task:
    """One call. It holds the arrays for as long as the library may read them."""

    def __init__(self, request: Json, readers: Sequence[Reader]) -> None:
        given = {key: value for key, value in request.items() if value is not None}
        try:
            self.request = json.dumps(given, default=_plain, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(f"{error}. Give finite numbers, texts, paths, lists and dicts.") from None
        self.library = library()
        self.readers = readers
        self.events: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self.nested: Tasks = SimpleQueue()  # What a callback calls, and then None.
        self.raised: BaseException | None = None  # By a callback, an array or Ctrl-C.
        self.abandoned = False

    def run(self) -> None:
        link = HostLink(Tell(self._tell), Read(self._read))
        self.library.shardseg_call(self.request, ctypes.byref(link))
        self.events.put(("end", None))

    def _tell(self, event: bytes) -> None:
        ((kind, content),) = json.loads(event).items()
        self.events.put((kind, content))
        if kind in CALLBACKS and not self.abandoned:
            _serve(self.nested)

    def _read(self, number: int, box: Any, channel: int, address: int) -> int:
        try:
            self.readers[number].read(box[:3], box[3:6], channel, address)
        except BaseException as error:
            self.raised = self.raised or error
            return 1
        return 0

    def handle(self, kind: str, content: Any, handlers: Handlers) -> None:
        outer = getattr(_in_callback, "tasks", None)
        _in_callback.tasks = self.nested if kind in CALLBACKS else outer
        try:
            if self.raised is None or kind not in CALLBACKS:
                handlers[kind](content)
        except BaseException as error:
            self.raised = self.raised or error
            stop()
        finally:
            _in_callback.tasks = outer
            if kind in CALLBACKS:
                self.nested.put(None)


def _serve(tasks: Tasks) -> None:
    while task := tasks.get():
        task.run()
        del task  # Or its arrays would live until the next call.


@cache
def _worker_tasks() -> Tasks:
    tasks: Tasks = SimpleQueue()
    threading.Thread(target=_serve, args=(tasks,), name="shardseg", daemon=True).start()
    return tasks


@contextmanager
def _hearing_ctrl_c(task: Task) -> Iterator[None]:
    """The first asks the library to stop. The second stops waiting for that."""

    def hear(*_: object) -> None:
        if isinstance(task.raised, KeyboardInterrupt):
            raise KeyboardInterrupt
        task.raised = KeyboardInterrupt()

    is_ours = threading.current_thread() is threading.main_thread()
    is_ours = is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours:
        signal.signal(signal.SIGINT, hear)
    try:
        yield
    except BaseException:
        task.abandoned = True
        task.nested.put(None)
        stop()
        raise
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def call(name: str, request: Json, readers: Sequence[Reader] = (), handlers: Handlers | None = None) -> Any:
    """With "together" in the request, all ranks make this call."""
    handlers = handlers or {}
    nested = getattr(_in_callback, "tasks", None)
    if nested and request.get("together") and ranks() > 1:
        raise InputError("Only rank 0 runs a callback. There, use a model that was loaded with alone=True.")
    task = Task(request | {"call": name, "listens": list(handlers)}, readers)
    outcome: tuple[str, Any] = ("error", "The library gave no answer.")
    with _hearing_ctrl_c(task):
        (nested or _worker_tasks()).put(task)
        while True:
            if task.raised is not None:
                stop()
            with suppress(Empty):
                kind, content = task.events.get(timeout=POLL_SECONDS)
                if kind == "end":
                    break
                if kind in handlers:
                    task.handle(kind, content, handlers)
                else:
                    outcome = kind, content
    if task.raised is not None:
        raise task.raised
    if outcome[0] in FAILURES:
        raise FAILURES[outcome[0]](outcome[1])
    return outcome[1]


def call_later(name: str, request: Json) -> None:
    """For a finalizer, which may run on any thread and must not wait."""
    (getattr(_in_callback, "tasks", None) or _worker_tasks()).put(Task(request | {"call": name}, ()))


def stop() -> None:
    """Stops the running call on all ranks. Training writes a checkpoint, and returns its unfinished run."""
    library().shardseg_stop()


@cache
def _place() -> Json:
    answer: Json = call("ranks", {})
    return answer


def rank() -> int:
    return int(_place()["rank"])


def ranks() -> int:
    """How many processes the launcher has started."""
    return int(_place()["ranks"])


@atexit.register
def _leave_the_job() -> None:
    # After an uncaught exception, the launcher ends the other ranks.
    has_failed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    if _worker_tasks.cache_info().currsize and os.getpid() == _first_process and not has_failed:
        call("exit", {})


_first_process = os.getpid()
os.register_at_fork(after_in_child=_worker_tasks.cache_clear)
