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


def display_handlers(quiet: bool) -> Handlers:
    if quiet:
        return {
            "on_message": lambda line: _print(line) if line.startswith("warning: ") else None,
            "on_progress": lambda _: None,
        }
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    return {"on_message": _print, "on_progress": _NotebookBar()} if hasattr(shell, "kernel") else {}
