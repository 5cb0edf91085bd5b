"""The Python examples of docs/examples/.

It needs pytest, nibabel, mrcfile, tifffile, matplotlib, nbclient, ipykernel, mlflow, highdicom and dask.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}

import dask.array
import highdicom
import mlflow
import nbclient
import nbformat
import numpy as np
import pytest
from datasets import TINY, case, plain
from dicom_files import save_series
from package import shardseg
from program import ROOT, steps

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    return shardseg.train(plain(folder / "data"), folder / "run", TINY | {"train.steps": 150})


def test_the_notebook_shows_progress_and_learns(tmp_path):
    notebook = nbformat.read(EXAMPLES / "arrays.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum('<progress value="100" max="100">' in data.get("text/html", "") for data in shown) == 1
    results = [output for output in notebook.cells[-1].outputs if output.output_type == "execute_result"]
    assert float(results[0].data["text/plain"]) > 0.8


def test_mlflow_gets_every_loss(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    (tmp_path / "config.json").write_text(json.dumps(TINY | {"data.validation": 0.3}))
    words = [sys.executable, EXAMPLES / "log_to_mlflow.py", plain(tmp_path / "data"), "run", "config.json"]
    subprocess.run(words, cwd=tmp_path, check=True)
    client = mlflow.MlflowClient()
    (logged,) = client.search_runs(["0"])
    history = sorted(client.get_metric_history(logged.info.run_id, "loss"), key=lambda point: point.step)
    assert [point.value for point in history] == [step["loss"] for step in steps(tmp_path / "run")]
    assert "val_dice" in logged.data.metrics and len(client.list_artifacts(logged.info.run_id)) == 3


def test_the_dicom_seg_has_the_commands_labels_on_the_right_slices(run, tmp_path):
    image = case(8)[0].astype(np.int16)
    patient = dict.fromkeys(
        ["PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"], ""
    )
    patient |= {"StudyID": "1", "StudyDate": "20200101", "StudyTime": "120000", "SliceThickness": 1}
    patient |= {
        "StudyInstanceUID": "1.2.4",
        "FrameOfReferenceUID": "1.2.5",
        "ImageType": ["ORIGINAL", "PRIMARY"],
    }
    files = save_series(tmp_path / "series", image, [(0, 0, z) for z in range(10)], (1, 1), **patient)
    words = [EXAMPLES / "write_dicom_seg.py", run.folder, tmp_path / "series", tmp_path / "seg.dcm"]
    subprocess.run([sys.executable, *words], check=True)
    written = highdicom.seg.segread(tmp_path / "seg.dcm").get_pixels_by_source_instance(
        [highdicom.imread(file).SOPInstanceUID for file in files],
        combine_segments=True,
        assert_missing_frames_are_empty=True,
    )
    assert written.max() == 2 and np.array_equal(written, shardseg.predict(run, tmp_path / "series"))


def test_dask_arrays_train_and_predict(run, tmp_path):
    image, labels = (dask.array.from_array(array, 5) for array in case(3))
    assert np.array_equal(shardseg.predict(run, image + 0), shardseg.predict(run, case(3)[0]))
    assert shardseg.train((image, labels), tmp_path, TINY).finished
