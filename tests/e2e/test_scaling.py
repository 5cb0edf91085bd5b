import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from program import BINARY, ROOT, settings

SMALL = {"data.patch": [16, 16, 16], "data.batch": 2, "model.widths": [8, 16], "precision": "fp32"}


def scaling(out, *flags, program=BINARY, status=0):
    words = [sys.executable, ROOT / "launch/scaling", "--program", program, "--out", out, "--steps", 2]
    words += ["--warmup", 1, "--repeats", 1, *settings(SMALL), *flags]
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == status, done.stderr
    return done


def column(out, name, key):
    with (out / f"{name}.csv").open() as stream:
        return [row[key] for row in csv.DictReader(stream)]


def altered_program(folder, first_line):
    """The real program, behind a line of shell."""
    file = folder / "program"
    file.write_text(f'#!/bin/sh\n{first_line}\nexec "{BINARY}" "$@"\n')
    file.chmod(0o755)
    return file


def test_strong_weak_and_projected_results(tmp_path):
    assert "The losses agree" in scaling(tmp_path, "--ranks", "4,1,2").stdout
    assert column(tmp_path, "strong", "shards") == ["1x1x1", "2x1x1", "2x2x1"]
    assert column(tmp_path, "strong", "patch") == ["16x16x16"] * 3
    assert column(tmp_path, "weak", "patch") == ["16x16x16", "32x16x16", "32x32x16"]
    times = [*map(float, column(tmp_path, "weak", "step_ms"))]
    assert float(column(tmp_path, "weak", "efficiency")[2]) == pytest.approx(times[0] / times[2])
    cores = json.loads((tmp_path / "results.json").read_text())["cores"]
    assert column(tmp_path, "strong", "note") == ["oversubscribed" if n > cores else "" for n in (1, 2, 4)]
    assert column(tmp_path, "projection", "ranks")[-1] == "1024"
    assert all(note.startswith("projection") for note in column(tmp_path, "projection", "note"))
    for name, points in [("strong", 3), ("weak", 3), ("projection", 5)]:
        assert len(ElementTree.parse(tmp_path / f"{name}.svg").findall("{*}circle")) == 3 * points
    assert "not a new or empty folder" in scaling(tmp_path, status=2).stderr


def test_counts_that_train_differently_are_an_error(tmp_path):
    program = altered_program(
        tmp_path, '[ "$OMPI_COMM_WORLD_SIZE$PMI_SIZE" = 2 ] && set -- "$@" --set train.seed=9'
    )
    done = scaling(tmp_path / "out", "--ranks", "1,2", "--modes", "strong", program=program, status=1)
    assert "DO NOT AGREE" in done.stdout


def test_a_library_may_print_beside_the_results(tmp_path):
    program = altered_program(tmp_path, "echo 'NCCL version 2.28.9'; echo '{not JSON}'")
    scaling(tmp_path / "out", "--ranks", "1", "--modes", "strong", program=program)
    assert column(tmp_path / "out", "strong", "ranks") == ["1"]
    assert "printed no JSON" in scaling(tmp_path / "none", program="true", status=1).stderr


def test_it_starts_from_the_smallest_count_that_fits(tmp_path):
    program = altered_program(
        tmp_path, '[ "$OMPI_COMM_WORLD_SIZE$PMI_SIZE" = 1 ] && echo "error: Out of memory." >&2 && exit 1'
    )
    scaling(tmp_path / "out", "--ranks", "1,2", "--modes", "weak", "--split", "data", program=program)
    assert column(tmp_path / "out", "weak", "ranks") == ["2"]
    assert column(tmp_path / "out", "weak", "efficiency") == ["1.0"]
