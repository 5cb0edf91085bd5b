"""Runs the built program, and asks the kernel what that took."""

import subprocess
import sys
from typing import NamedTuple

from program import command

# A child starts with its parent's peak, so a small process stands between.
GO_BETWEEN = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "use = resource.getrusage(resource.RUSAGE_CHILDREN); print(use.ru_maxrss, use.ru_utime + use.ru_stime)"
)


class Use(NamedTuple):
    megabytes: int  # The peak of the largest rank.
    cpu_seconds: float
    log: str


def measured(*arguments, ranks=1):
    words = [sys.executable, "-S", "-c", GO_BETWEEN, *command(*arguments, ranks=ranks)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=3600, check=False)
    assert done.returncode == 0, done.stderr
    kilobytes, seconds = done.stdout.split()[-2:]
    return Use(int(kilobytes) // 1024, float(seconds), done.stderr)
