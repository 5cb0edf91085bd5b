"""Where messages and progress go. Without handlers, the library writes them to the standard error."""

import html
import sys
from typing import Any

from ._calls import Handlers


def _print(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class _NotebookBar:
    """One bar a call, which each of its stages takes over."""

    def __init__(self) -> None:
        self.shown: Any = None

    def __call__(self, progress: dict[str, Any]) -> None:
        bar = f'<progress value="{progress["done"]}" max="{progress["total"]}"></progress>'
        content = {"text/html": f"{bar} {html.escape(progress['text'])}", "text/plain": progress["text"]}
        if self.shown is None:
            self.shown = sys.modules["IPython.display"].display(content, raw=True, display_id=True)
        else:
            self.shown.update(content, raw=True)


def display_handlers(quiet: bool, scratch: str | None = None) -> Handlers:
    """Messages about the folder `scratch` mean nothing to the user."""

    def show(line: str) -> None:
        if (line.startswith("warning: ") or not quiet) and not (scratch and scratch in line):
            _print(line)

    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    if hasattr(shell, "kernel") and not quiet:
        return {"on_message": show, "on_progress": _NotebookBar()}
    if quiet:
        return {"on_message": show, "on_progress": lambda _: None}
    return {"on_message": show} if scratch else {}
