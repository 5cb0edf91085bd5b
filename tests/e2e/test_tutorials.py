"""Runs the fenced commands and Python of the README and the tutorials, on small made-up scans."""

import os
import re
import subprocess
import sys
from pathlib import Path

import package  # noqa: F401
import pytest
from program import BINARY, ROOT, shardseg

PAGES = ["README.md", "docs/tutorial.md", "docs/python.md", "docs/sharding.md"]
# Blocks that install or download are marked `console`, and those that need PyTorch `py`.
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SMALLER = [
    (r"train\.max_minutes=\d+", "train.steps=30"),
    (r'"steps": \d{3,}', '"steps": 30'),
    (r"\[96,96,96\]", "[16,16,16]"),
]


def run_page(page, folder):
    """All of a page's Python is one script, which runs after its commands."""
    blocks = BLOCK.findall((ROOT / page).read_text())
    assert blocks
    variables = os.environ | {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"}
    for language, runner in {
        "sh": ["bash", "-euo", "pipefail", "-c"],
        "python": [sys.executable, "-c"],
    }.items():
        script = "\n".join(code for kind, code in blocks if kind == language)
        for pattern, replacement in SMALLER:
            script = re.sub(pattern, replacement, script)
        subprocess.run([*runner, script], cwd=folder, env=variables, check=True, timeout=600)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_as_written(page, tmp_path):
    data = tmp_path / "Task04_Hippocampus"
    shardseg("synth", "--size", 16, "--cases", 16, "--classes", 2, "--out", data)
    for image in (data / "imagesTr").iterdir():
        image.rename(image.with_name(image.name.replace("_0000", "")))
    for labels in (data / "labelsTr").iterdir():
        for path in (labels, data / "imagesTr" / labels.name):
            path.rename(path.with_name(path.name.replace("shapes", "hippocampus")))
    run_page(page, tmp_path)


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                f"{page.name}: {file}#{anchor}"
            )
