"""scikit-build-core's backend, whose wheel then takes in the shared libraries that it needs."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder, build.build_wheel(folder, config_settings))
        repair = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", f"{folder}/whole", str(bare)]
        subprocess.run(repair, check=True)
        (whole,) = Path(folder, "whole").iterdir()
        Path(wheel_directory).mkdir(parents=True, exist_ok=True)
        Path(wheel_directory, whole.name).write_bytes(whole.read_bytes())
        return whole.name
