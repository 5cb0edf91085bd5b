"""Predicts through nginx and SeaweedFS on loopback, with one request in ten failing or stalling.

usage: unshare -n sh -c 'ip link set lo up && remote.py BINARY FOLDER'

The folder is huge.py's. `nginx` and `weed` must be on PATH.
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import s3fs
import zarr
from harness import MPI_ENVIRONMENT, command

FILES, FAULTY_FILES, S3, FAULTY_S3 = 7080, 7081, 7333, 7334
KEYS = {"accessKey": "tester", "secretKey": "only-for-this-test"}
NGINX = """
daemon off; user root; pid {work}/pid; error_log {work}/errors; events {{}}
http {{
  log_format status $status; access_log {work}/access status; client_max_body_size 0;
  client_body_temp_path {work}/body; proxy_temp_path {work}/proxy;
  split_clients $request_id $fate {{ 4% error; 4% drop; 2% stall; * none; }}
  server {{ listen 127.0.0.1:{files}; root {root}; }}
  {faulty}
}}
"""
FAULTY = """
  server {{ listen 127.0.0.1:{port}; location / {{
    if ($fate = error) {{ return 503; }}
    if ($fate = drop) {{ return 444; }}
    if ($fate = stall) {{ proxy_pass http://127.0.0.1:{silent}; }}
    proxy_set_header Host $http_host; proxy_pass http://127.0.0.1:{behind};
  }} }}
"""


@contextlib.contextmanager
def server(words, port):
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                assert process.poll() is None, words
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()


def nginx(work, root, silent):
    pairs = ((FAULTY_FILES, FILES), (FAULTY_S3, S3))
    faulty = "".join(FAULTY.format(port=port, behind=behind, silent=silent) for port, behind in pairs)
    (work / "nginx.conf").write_text(NGINX.format(work=work, root=root, files=FILES, faulty=faulty))
    return server(["nginx", "-c", work / "nginx.conf"], FILES)


def seaweed(work):
    user = {"name": "tester", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}
    (work / "s3.json").write_text(json.dumps({"identities": [user]}))
    flags = [f"-dir={work}", "-ip=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=256"]
    s3 = ["-s3", f"-s3.port={S3}", f"-s3.config={work}/s3.json", "-s3.port.iceberg=0"]
    return server(["weed", "server", *flags, *s3], S3)


def main(binary, folder, work):
    os.environ.update(MPI_ENVIRONMENT, AWS_EC2_METADATA_DISABLED="true", no_proxy="127.0.0.1")
    os.environ.update(AWS_ACCESS_KEY_ID=KEYS["accessKey"], AWS_SECRET_ACCESS_KEY=KEYS["secretKey"])

    def start(volume, out, endpoint=S3, ranks=2):
        words = command(
            binary,
            ranks,
            "predict",
            "--model",
            folder / "run",
            "--input",
            volume,
            "--out",
            out,
            "--mode",
            "tiles",
            "--overlap",
            0.25,
        )
        variables = os.environ | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{endpoint}"}
        return subprocess.Popen(
            words, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def predict(name, volume, out, endpoint=S3):
        began = time.perf_counter()
        job = start(volume, out, endpoint)
        log = job.communicate()[1]
        assert job.returncode == 0, log
        seconds = time.perf_counter() - began
        if str(out).startswith("s3:"):
            bucket.invalidate_cache()
            bucket.get(f"{out}/0.ome.zarr", str(work / name / "0.ome.zarr"), recursive=True)
        labels = zarr.open_array(work / name / "0.ome.zarr/0", mode="r")[:]
        same = np.array_equal(labels, zarr.open_array(work / "local/0.ome.zarr/0", mode="r")[:])
        print(
            f"{name}: {seconds:.1f} s, equal: {same and labels.any()}",
            "resumed" if "going on" in log else "",
            flush=True,
        )

    # Connections to this wait for ever.
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as silent, seaweed(work):
        bucket = s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{S3}")
        bucket.mkdir("scans")
        bucket.put(str(folder / "alone/0.ome.zarr"), "scans/my data/0.ome.zarr", recursive=True)
        over_http, in_s3 = "http://127.0.0.1:{}/alone/0.ome.zarr".format, "s3://scans/my data/0.ome.zarr"
        with nginx(work, folder, silent.getsockname()[1]):
            predict("local", folder / "alone/0.ome.zarr", work / "local")
            predict("nginx", over_http(FILES), work / "nginx")
            predict("s3", in_s3, "s3://scans/plain")
            predict("faulty-nginx", over_http(FAULTY_FILES), work / "faulty-nginx")
            predict("faulty-s3", in_s3, "s3://scans/faulty", FAULTY_S3)
            statuses = (work / "access").read_text().split()
            print("nginx answered:", {status: statuses.count(status) for status in sorted(set(statuses))})
            job = start(in_s3, "s3://scans/cut", FAULTY_S3, ranks=1)
            while not bucket.find("scans/cut/.shardseg/.drafts/0.ome.zarr/journal"):
                bucket.invalidate_cache()
        gone = time.perf_counter()
        last = job.communicate()[1].splitlines()[-1]
        print(f"{time.perf_counter() - gone:.0f} s after the server went, status {job.returncode}: {last}")
        predict("resumed", in_s3, "s3://scans/cut")
        os.environ["AWS_SECRET_ACCESS_KEY"] = "wrong"
        print(start(in_s3, work / "refused", ranks=1).communicate()[1].splitlines()[-1])


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp())
    try:
        main(sys.argv[1], Path(sys.argv[2]).resolve(), scratch)
    finally:
        shutil.rmtree(scratch)
