import pytest
from program import shardseg


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "shapes"
    shardseg("synth", "--kind", "shapes", "--size", 14, "--cases", 3, "--out", folder)
    return folder
