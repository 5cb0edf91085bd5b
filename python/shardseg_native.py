"""Finds the native parts of shardseg, and is its command. It imports no NumPy, to start at once."""

import ctypes
import os
import sys
from pathlib import Path

LAUNCHER_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_SIZE")


def prefix() -> Path:
    """What holds bin/ and lib/: the installed package, or in a checkout its build."""
    packaged = Path(__file__).resolve().parent / "shardseg"
    built = os.environ.get("SHARDSEG_BUILD", packaged.parents[1] / "build")
    return packaged if (packaged / "lib").is_dir() else Path(built)


def is_launched() -> bool:
    return any(name in os.environ for name in LAUNCHER_VARIABLES)


def load_mpi() -> str | None:
    """Loads the machine's own copy of the MPI that the package was built for, and returns its name."""
    note = prefix() / "lib/mpi.txt"
    for name in note.read_text().splitlines() if note.exists() else []:
        try:
            ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
        except OSError:
            continue
        return name
    return None


def main() -> None:
    program = str(prefix() / "bin/shardseg")
    variables = dict(os.environ)
    if (is_launched() or sys.argv[1:2] == ["doctor"]) and (mpi := load_mpi()):
        variables["LD_PRELOAD"] = f"{mpi} {variables.get('LD_PRELOAD', '')}".strip()
    os.execve(program, [program, *sys.argv[1:]], variables)
