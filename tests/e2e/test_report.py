"""The demo, and the report and TensorBoard events that a run leaves."""

import base64
import json
import struct
import zlib
from html.parser import HTMLParser

import nibabel
import numpy as np
import pytest
from program import metrics, settings, shardseg

ODD_CLASS = '</svg><script>alert("é")</script>'
ODD_CASE = "<img src=x onerror='a&b'>"
TINY = {"data.patch": [16, 16, 16], "data.augment": "none", "model.widths": [8, 16], "train.steps": 6}


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + "\n"

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def png_size(content):
    """After checking every chunk's checksum."""
    assert content.startswith(b"\x89PNG\r\n\x1a\n")
    at = 8
    while at < len(content):
        end = at + 8 + int.from_bytes(content[at : at + 4])
        assert zlib.crc32(content[at + 4 : end]) == int.from_bytes(content[end : end + 4])
        at = end + 4
    return struct.unpack(">II", content[16:24])


def masked_crc32c(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def records(file):
    content = file.read_bytes()
    while content:
        end = 12 + int.from_bytes(content[:8], "little")
        assert masked_crc32c(content[:8]) == content[8:12]
        assert masked_crc32c(content[12:end]) == content[end : end + 4]
        yield content[12:end]
        content = content[end + 4 :]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """In fp16 with skipped steps and awkward names, stopped once and resumed."""
    folder = tmp_path_factory.mktemp("report")
    data = folder / "data"
    shardseg("synth", "--size", 16, "--cases", 5, "--out", data)
    described = json.loads((data / "dataset.json").read_text())
    described["labels"][ODD_CLASS] = described["labels"].pop("ring")
    (data / "dataset.json").write_text(json.dumps(described))
    for file in data.glob("*/shapes_000*"):
        file.rename(file.with_name(file.name.replace("shapes_000", ODD_CASE)))
    more = {
        "data.validation": [ODD_CASE, "shapes_001"],
        "precision": "fp16",
        "train.validate_every": 2,
        "train.loss_scale": {"initial": 2**30, "backoff": 0.01},
    }
    for flags in (["--stop-at", 3], ["--resume"]):
        shardseg("train", "--data", "data", "--out", "<run>", *settings(TINY | more), *flags, cwd=folder)
    return folder / "<run>"


def test_the_page_shows_the_runs_own_figures(run):
    page = Page(run / "report.html")
    skipped = sum(line.get("skipped", 0) for line in metrics(run))
    dice = json.loads((run / "summary.json").read_text())["foreground_mean"]["Dice"]
    assert skipped == sum(path.get("class") == "marker" for path in page.all("path")) > 0
    for words in [
        f"Validation Dice\n{dice:.3f}",
        f"{skipped} of 6 steps",
        "Best case",
        "Worst case",
        "Shard layout",
        "Where the time goes",
        "Activations",
        "finished",
    ]:
        assert words in page.text
    assert {"Loss", "Dice per class", "Learning rate"} <= {svg["aria-label"] for svg in page.all("svg")}


def test_the_table_of_scores_is_the_summarys(run):
    text, summary = Page(run / "report.html").text, json.loads((run / "summary.json").read_text())
    assert "Recall\nHD95 (mm)\nSurface Dice\nMissed\nSpurious" in text
    for means in summary["mean"].values():
        keys = {"Dice": 3, "IoU": 3, "Precision": 3, "Recall": 3, "HD95": 2, "SurfaceDice": 3}
        cells = ["\N{EN DASH}" if means[key] is None else f"{means[key]:.{n}f}" for key, n in keys.items()]
        assert "\n".join([*cells, str(means["missed"]), str(means["spurious"])]) in text


def test_names_stay_text_and_the_page_needs_no_network(run):
    page = Page(run / "report.html")
    assert ODD_CLASS in page.text and ODD_CASE in page.text and "<run>" in page.text
    assert not page.all("script") and not any("href" in attributes for _, attributes in page.elements)
    assert len(page.all("img")) == 8
    for image in page.all("img"):
        content = base64.b64decode(image["src"].removeprefix("data:image/png;base64,"), validate=True)
        assert png_size(content) == (320, 320)


def test_event_files_hold_every_loss_with_sound_checksums(run):
    files = sorted((run / "tensorboard").iterdir())
    tag = b"\x0a\x0atrain/loss\x15"
    events = [event for file in files for event in records(file) if tag in event]
    found = [(event[10], struct.unpack("<f", event.partition(tag)[2][:4])[0]) for event in events]
    assert len(files) == 2
    assert found == [(line["step"], np.float32(line["loss"])) for line in metrics(run) if "loss" in line]


def test_the_demo_learns_on_two_shards_and_keeps_an_earlier_one(tmp_path):
    (tmp_path / "shardseg-demo").mkdir()
    (tmp_path / "shardseg-demo/notes").write_text("mine")
    assert "not empty" in shardseg("demo", "--out", "shardseg-demo", cwd=tmp_path, status=2).stderr
    done = shardseg("demo", *settings({"train.steps": 75}), ranks=2, cwd=tmp_path)
    demo = tmp_path / "shardseg-demo-2"
    assert "shardseg-demo-2/demo.png" in done.stdout
    assert [file.name for file in (tmp_path / "shardseg-demo").iterdir()] == ["notes"]
    assert json.loads((demo / "run/config.json").read_text())["parallel"]["shards"] == [2, 1, 1]
    assert png_size((demo / "demo.png").read_bytes()) == (976, 320)
    truth, predicted = (
        nibabel.load(demo / folder / "shapes_000.nii.gz").get_fdata()
        for folder in ("unseen/labelsTr", "prediction")
    )
    assert np.mean((truth == predicted)[(truth > 0) | (predicted > 0)]) > 0.8
