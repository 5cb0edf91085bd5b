"""Watches and disturbs a running program, and sees what it did to a folder."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

from program import command

# Root reads and writes whatever the permissions say.
AS_USER = ["setpriv", "--inh-caps=-all", "--bounding-set=-all"] if os.geteuid() == 0 else []


@contextlib.contextmanager
def running(*arguments, ranks=1, before=(), **options):
    words = [*before, *command(*arguments, ranks=ranks)]
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    ) as job:
        try:
            yield job
        finally:
            for pid in children(job):
                os.kill(pid, 9)
            job.kill()


def children(job):
    """MPICH's ranks are the children of a proxy."""

    def below(pid):
        found = [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        is_proxy = len(found) == 1 and Path(f"/proc/{found[0]}/comm").read_text().startswith("hydra")
        return below(found[0]) if is_proxy else found

    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return below(job.pid) if job.poll() is None else []
    return []


def wait_until(condition, job):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None, job.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def wait_for_line(text, job):
    assert any(text in line for line in job.stderr), f"it ended without saying {text!r}"


def ended(job, status):
    """Returns the rest of its messages."""
    errors = job.communicate(timeout=120)[1]
    assert job.returncode == status, errors
    return errors


def as_user(*arguments, status):
    with running(*arguments, before=AS_USER) as job:
        return ended(job, status)


def contents(folder):
    """Every file below it, hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my own {name}\n")
    return {name: (folder / name).read_bytes() for name in names}


def checkpoints(run):
    return sorted(
        int(path.stem[5:]) for path in run.glob("checkpoints/step-" + "[0-9]" * 10 + ".safetensors")
    )


def status_of(run):
    return json.loads((run / "run.json").read_text())["status"]


def has_logged(run):
    path = run / "metrics.jsonl"
    return path.exists() and b"\n" in path.read_bytes()
