"""Fails if two files define a type of one name, whose members the linker would merge in silence.

usage: unique_types.py FILE...

It relies on clang-format's layout, in which only what belongs to a namespace starts in the first column.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

OPENS_NAMESPACE = re.compile(r"namespace ?([\w:]*) \{$")
CLOSES_NAMESPACE = re.compile(r"\}  // namespace")
DEFINES_TYPE = re.compile(
    r"(?:struct|class|union|enum(?: class| struct)?) (?:alignas\(\w+\) |\[\[.*?\]\] )*"
    r"([\w:]+)(?: final)?(?: [:{]|$)"
)


def shared_types(file: Path) -> Iterator[tuple[str, int]]:
    """The full name and line of each type outside unnamed namespaces."""
    namespaces: list[str] = []
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        if opened := OPENS_NAMESPACE.match(line):
            namespaces.append(opened[1])
        elif CLOSES_NAMESPACE.match(line):
            del namespaces[-1:]
        elif (defined := DEFINES_TYPE.match(line)) and all(namespaces):
            yield "::".join([*namespaces, defined[1]]), number


def main(files: list[Path]) -> int:
    places: dict[str, dict[Path, int]] = defaultdict(dict)
    for file in files:
        for name, line in shared_types(file):
            places[name][file] = line
    clashes = {name: lines for name, lines in places.items() if len(lines) > 1}
    for name, lines in clashes.items():
        where = " and ".join(f"{file}:{line}" for file, line in lines.items())
        print(f"{name} is defined in {where}. Rename one, or put it in an unnamed namespace.")
    print(f"unique types: {len(clashes)} of {len(places)} names clash")
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
