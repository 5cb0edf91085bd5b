"""Runs clang-tidy on the files that have not passed before with the same content, headers and flags.

Files that the build joins into one unit are checked as that unit.

usage: tidy.py CACHE_FOLDER FILE...
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOTS = [Path(), Path("src"), Path("include")]
COMMANDS = Path("build/tidy/compile_commands.json")
TIDY = ["clang-tidy-14", "--quiet", "-p", str(COMMANDS.parent), "--extra-arg=-w"]
# A file that this build leaves out borrows another's flags, which may lack a root.
TIDY += [f"--extra-arg=-I{root.resolve()}" for root in ROOTS]
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@cache
def included_by(file: Path) -> list[Path]:
    roots = [file.parent, *ROOTS]
    names = INCLUDE.findall(file.read_text())
    return [Path(os.path.relpath(root / name)) for name in names for root in roots if (root / name).is_file()]


def is_joined(file: Path) -> bool:
    return file.parent.name == "Unity"


def with_headers(file: Path) -> list[Path]:
    found = [file]
    for each in found:
        found += [header for header in dict.fromkeys(included_by(each)) if header not in found]
    return found


def compile_flags() -> dict[Path, str]:
    """By file, without what differs between checkouts or cannot change a finding."""
    root = Path.cwd()
    return {
        Path(os.path.relpath(entry["file"], root)): " ".join(
            re.findall(r" (-D\w+|-m\S+|-std\S+)", entry["command"])
        )
        for entry in json.loads(COMMANDS.read_text())
    }


def main(passed: Path, files: list[Path]) -> int:
    passed.mkdir(parents=True, exist_ok=True)
    # clang cannot read GCC's precompiled header, and without it a missing include shows.
    COMMANDS.parent.mkdir(exist_ok=True)
    COMMANDS.write_text(
        re.sub(r" -include \S+cmake_pch\.hxx", "", Path("build/compile_commands.json").read_text())
    )
    flags = compile_flags()
    settings = subprocess.run([*TIDY, "--version"], capture_output=True, check=True).stdout.split(b"\n")[0]
    settings += Path(".clang-tidy").read_bytes()

    def passes(file: Path) -> bool:
        digest = hashlib.sha256(settings + flags.get(file, "").encode())
        # A joined unit's own text holds only the checkout's paths.
        for part in with_headers(file)[is_joined(file) :]:
            digest.update(bytes(part) + part.read_bytes())
        stamp = passed / digest.hexdigest()
        if stamp.exists():
            return True
        done = subprocess.run([*TIDY, str(file)], capture_output=True, text=True, check=False)
        if done.returncode == 0:
            stamp.touch()
        else:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    # Without the toolkit, the CUDA back end is not built and cannot be parsed.
    has_cuda = any(file.suffix == ".cu" for file in flags)
    joined = [file for file in flags if is_joined(file)]
    covered = {part for unit in joined for part in included_by(unit)}
    chosen = joined + [file for file in files if file not in covered and (has_cuda or file in flags)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, chosen)).count(False)
    print(f"clang-tidy: {failures} of {len(chosen)} units have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
