"""Makes the checkout's Python package importable, on the library beside the built program."""

import os
import subprocess
import sys
from pathlib import Path

from program import BINARY, ROOT

os.environ["SHARDSEG_BUILD"] = str(Path(BINARY).parents[1])
os.environ["PYTHONPATH"] = str(ROOT / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])

import shardseg  # noqa: E402

__all__ = ["run_script", "shardseg"]


def run_script(text, folder, ranks=1, status=0):
    """Returns what the ranks have printed."""
    prelude = f"import sys\nsys.path.append({str(ROOT / 'tests/e2e')!r})\n"
    (folder / "script.py").write_text(prelude + text)
    words = [*(["mpirun", "-np", str(ranks)] if ranks > 1 else []), sys.executable, "script.py"]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode == 0) == (status == 0), done.stdout + done.stderr
    return done.stdout + done.stderr
