"""Runs shardseg, alone or under a launcher."""

import json
import os
import re
import shlex
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

Json = dict[str, Any]


class StudyError(Exception):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class DoesNotFit(StudyError):
    """The ranks ran out of memory."""


@cache
def is_open_mpi() -> bool:
    """MPICH's launcher needs none of Open MPI's flags, and refuses them."""
    banner = subprocess.run(["mpirun", "--version"], capture_output=True, text=True, check=False).stdout
    return "open-mpi" in banner.lower().replace(" ", "-")


def as_flags(settings: Json) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


@dataclass(frozen=True)
class Program:
    path: str
    threads: int
    slurm: bool
    launch_options: list[str]

    def launcher(self, ranks: int) -> list[str]:
        if self.slurm:
            mpi = os.environ.get("SHARDSEG_MPI", "pmix")
            options = [f"--mpi={mpi}", "--kill-on-bad-exit=1", f"--cpus-per-task={self.threads}"]
            return ["srun", *options, *self.launch_options, "-n", str(ranks)]
        options = ["--bind-to", "none"]
        if is_open_mpi():
            options += ["--oversubscribe", "-x", "OMP_NUM_THREADS"]
            options += ["--allow-run-as-root"] if os.geteuid() == 0 else []
        return ["mpirun", *options, *self.launch_options, "-np", str(ranks)]

    def run(self, arguments: list[str], ranks: int | None = None) -> str:
        words = [*(self.launcher(ranks) if ranks else []), self.path, *arguments]
        variables = {**os.environ, "OMP_NUM_THREADS": str(self.threads)}
        try:
            done = subprocess.run(
                words, capture_output=True, text=True, errors="replace", env=variables, check=False
            )
        except OSError as error:
            raise StudyError(
                f"Cannot start {words[0]}: {error.strerror}. Check PATH, or give --program.", 2
            ) from None
        if done.returncode == 0:
            return done.stdout
        errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        message = (
            f"{shlex.join(words)} exited with {done.returncode}:\n{errors[0] if errors else done.stderr}"
        )
        if errors and "memory" in errors[0].lower() or "out of memory" in done.stderr.lower():
            raise DoesNotFit(message)
        raise StudyError(message, 2 if done.returncode == 2 else 1)

    def ask(self, arguments: list[str], ranks: int | None = None) -> Json:
        """Looks past what others print on the same stream, as NCCL does under NCCL_DEBUG."""
        output = self.run([*arguments, "--json"], ranks)
        for brace in re.finditer(r"^\{", output, re.MULTILINE):
            with suppress(json.JSONDecodeError):
                answer: Json = json.JSONDecoder().raw_decode(output, brace.start())[0]
                return answer
        raise StudyError(f"{self.path} {arguments[0]} printed no JSON. Check --program and --launch-options.")
