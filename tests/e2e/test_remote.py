"""Volumes over HTTP and S3, on a server of the tests' own."""

import base64
import itertools
import json
import os
import shutil

import numpy as np
import pytest
import zarr
from jobs import contents
from program import settings, shardseg
from servers import self_signed, serving
from small_models import SmallModel, smooth_noise
from stores import level, ome_zarr

SHAPE = (150, 100, 141)
ZSCORE = {"version": 1, "channels": [{"kind": "zscore"}]}
SECRET = "sEcReT-w0rd"


class Site:
    def __init__(self, folder):
        self.folder, self.bucket = folder, folder / "served/bucket"
        self.image = (smooth_noise(SHAPE) * 30 + 128).clip(1, 255).astype(np.uint8)
        self.image[:50, :50] = 0
        volume = ome_zarr(self.bucket / "my scans/a.ome.zarr", SHAPE, (50, 50, 50), {(0, 0, 0): self.image})
        self.model = SmallModel(patch=(32, 32, 32), preprocessing=ZSCORE).save(folder / "model")
        shardseg(*self.words(volume, folder / "local"), "--format", ".ome.zarr")
        self.labels = level(folder / "local/a.ome.zarr")
        shutil.copytree(folder / "local/a.ome.zarr", self.bucket / "sharded.ome.zarr")

    def words(self, volume, out):
        return ["predict", "--model", self.model, "--input", volume, "--out", out, "--overlap", 0]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("remote"))


@pytest.fixture
def server(site, monkeypatch):
    with serving(site.folder / "served") as running:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": SECRET}
        for name, value in (keys | {"AWS_ENDPOINT_URL": running.url, "no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        yield running


def url_of(server, scheme, path="my scans/a.ome.zarr"):
    return f"s3://bucket/{path}" if scheme == "s3" else f"{server.url}/bucket/{path}"


def inspected(volume, **options):
    return json.loads(shardseg("inspect", volume, "--json", **options).stdout)


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_results_equal_the_local_ones_though_requests_fail(site, server, tmp_path, scheme):
    fates = itertools.chain(
        [None] * 20, ["stall"], itertools.cycle([None, 503, None, "cut", 429, None, "drop"])
    )
    server.fault = lambda _request: next(fates)
    shardseg(*site.words(url_of(server, scheme), tmp_path), ranks=2)
    assert np.array_equal(level(tmp_path / "a.ome.zarr")[:], site.labels)


@pytest.mark.parametrize("ignores_ranges", [False, True])
def test_shards_are_read_by_ranges(site, server, ignores_ranges):
    server.ignores_ranges = ignores_ranges
    assert inspected(url_of(server, "http", "sharded.ome.zarr")) == inspected(
        site.bucket / "sharded.ome.zarr"
    )
    assert inspected(url_of(server, "s3", "sharded.ome.zarr/1")) == inspected(
        site.bucket / "sharded.ome.zarr/1"
    )


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize(("scheme", "variable"), [("https", "CURL_CA_BUNDLE"), ("s3", "AWS_CA_BUNDLE")])
def test_tls_needs_a_known_authority_and_the_right_host(site, tmp_path, monkeypatch, scheme, variable):
    for address, trusted in (("127.0.0.1", False), ("127.0.0.2", True), ("127.0.0.1", True)):
        certificate = self_signed(tmp_path / "server.pem", address)
        if trusted:
            monkeypatch.setenv(variable, str(certificate))
        with serving(site.folder / "served", certificate) as secure:
            monkeypatch.setenv("AWS_ENDPOINT_URL", secure.url)
            url = url_of(secure, scheme, "sharded.ome.zarr")
            if trusted and address in secure.url:
                assert inspected(url) == inspected(site.bucket / "sharded.ome.zarr")
            else:
                assert variable in shardseg("inspect", url, status=2).stderr
                assert not secure.requests


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_groups_of_n5_and_zarr_open(site, server, scheme):
    zarr.open_group(zarr.N5Store(str(site.bucket / "b.n5")), "w").array("raw/s0", site.image, chunks=64)
    zarr.open_group(str(site.bucket / "b.zarr"), "w").array("raw", site.image, chunks=64)
    for path in ("b.n5/raw", "b.zarr"):
        assert inspected(url_of(server, scheme, path))["mean"] == pytest.approx(site.image.mean())


@pytest.mark.parametrize(
    ("fate", "status", "said"), [(403, 2, "refuses"), (500, 1, "has failed"), ("drop", 1, "has failed")]
)
def test_a_failing_chunk_is_never_taken_for_a_missing_one(
    site, server, tmp_path, monkeypatch, fate, status, said
):
    monkeypatch.setenv("SHARDSEG_REMOTE_PATIENCE", "0.3")
    server.fault = lambda request: fate if request.path.endswith("0/2/1/1") else None
    errors = shardseg(*site.words(url_of(server, "s3"), tmp_path), status=status).stderr
    assert said in errors
    assert SECRET not in errors
    assert not (tmp_path / "a.ome.zarr").exists()


def test_results_go_to_a_bucket_and_resume_there(site, server, monkeypatch):
    monkeypatch.setenv("SHARDSEG_REMOTE_PATIENCE", "0.3")
    words = [*site.words(url_of(server, "s3"), "s3://bucket/out"), "--format", ".ome.zarr"]
    journal = site.bucket / "out/.shardseg/.drafts/a.ome.zarr/journal"
    server.fault = lambda _request: "drop" if any(journal.glob("*")) else None
    shardseg(*words, status=1)
    assert not list(site.bucket.glob("out/a.ome.zarr/**/zarr.json"))
    server.fault = lambda _request: None
    assert "going on from" in shardseg(*words, ranks=2).stderr
    assert contents(site.bucket / "out/a.ome.zarr") == contents(site.folder / "local/a.ome.zarr")
    assert list(contents(site.bucket / "out/.shardseg")) == ["a.ome.zarr"]
    assert server.requests[-1].headers["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=key/")

    before = contents(site.bucket)
    assert "skipped 1" in shardseg(*words).stdout
    assert "nothing in a bucket is replaced" in shardseg(*words, "--mirror", status=2).stderr
    for out, said in (("s3://bucket/my scans", "did not write"), (server.url, "cannot be written")):
        assert said in shardseg(*site.words(url_of(server, "s3"), out), status=2).stderr
    assert contents(site.bucket) == before


def test_objects_and_their_table_go_to_a_bucket(site, server, tmp_path):
    for out in (tmp_path, "s3://bucket/objects"):
        words = [*site.words(url_of(server, "s3"), out), "--format", ".ome.zarr", "--objects"]
        shardseg(*words, ranks=2)
    for found in (local := contents(tmp_path), remote := contents(site.bucket / "objects")):
        del found[".shardseg/a.ome.zarr"]
    assert remote == local and "a.objects.csv" in remote
    assert "skipped 1" in shardseg(*words).stdout


def test_secrets_reach_the_server_and_nothing_else(site, server, tmp_path):
    ome_zarr(
        site.bucket / "box.ome.zarr",
        (32,) * 3,
        (32,) * 3,
        {(0, 0, 0): site.labels[:32, 60:92, :32]},
        origin=(0, 60, 0),
    )
    login = "Basic " + base64.b64encode(f"me:{SECRET}@".encode()).decode()
    server.fault = lambda request: (
        None if request.headers["Authorization"] == login and SECRET in request.path else 401
    )
    image, label = (
        url_of(server, "http", path).replace("//", f"//me:{SECRET}%40@") + f"?token={SECRET}"
        for path in ("my scans/a.ome.zarr", "box.ome.zarr")
    )
    values = {"train.steps": 2, "model.widths": [8, 16], "data.cache": str(tmp_path / "cache")}
    runs = [
        shardseg("train", "--image", image, "--label", label, "--out", tmp_path / "run", *settings(values)),
        shardseg(*site.words(image, tmp_path / "out"), "--region", "0:9,0:9,0:9"),
        shardseg("evaluate", "--pred", label, "--truth", label, "--out", tmp_path / "scores.json"),
        shardseg("inspect", image.replace("me:", "you:"), status=2),
        shardseg("inspect", f"http://me:{SECRET}/x@127.0.0.1/a.zarr", status=2),
        shardseg("inspect", f"s3://key:{SECRET}@bucket/a.zarr", status=2),
    ]
    assert not [run.args for run in runs if SECRET in run.stdout + run.stderr]
    assert not [name for name, content in contents(tmp_path).items() if SECRET.encode() in content]


def test_a_region_of_a_huge_volume_asks_for_little(site, server, tmp_path):
    volume = ome_zarr(
        site.bucket / "huge.ome.zarr", (4096, 4096, 4096), (64,) * 3, {(0, 0, 0): site.image[-64:, :64, :64]}
    )

    # Every chunk is the same file, so the volume is dense without taking room.
    def redirect(request):
        if request.path.count("/") == 6:
            request.send_file(volume / "0/0/0/0", False)
            return "answered"
        return None

    server.fault = redirect
    shardseg(
        *site.words(url_of(server, "http", "huge.ome.zarr"), tmp_path),
        "--region",
        "2000:2040,100:140,4000:4040",
    )
    assert len(np.unique(level(tmp_path / "huge.ome.zarr")[:])) == 3
    assert len(server.paths) < 1200


@pytest.mark.parametrize(("path", "said"), [("none.zarr", "holds no Zarr"), ("a.nii.gz", "only Zarr and N5")])
def test_what_is_no_volume_is_refused(server, path, said):
    assert said in shardseg("inspect", url_of(server, "http", path), status=2).stderr
