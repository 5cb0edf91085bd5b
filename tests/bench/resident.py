"""A loaded model's time for a small array, beside that of its network alone.

The same model twice, as an ensemble, shares all work but the network and its blending.

usage: resident.py RUN NIFTI
"""

import statistics
import sys
import time
from pathlib import Path

import nibabel

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from package import shardseg

run, file = sys.argv[1:]
scan = nibabel.load(file)
image = scan.get_fdata(dtype="float32").T.copy()
models = [shardseg.load([run] * copies, quiet=True) for copies in (1, 2)]


def seconds(model):
    start = time.perf_counter()
    model.predict(image, scan.header.get_zooms()[::-1])
    return time.perf_counter() - start


first, *later = [[seconds(model) for model in models] for _ in range(101)]
once, twice = map(statistics.median, zip(*later, strict=True))
print(f"{image.shape}: {1e3 * first[0]:.1f} ms at first, then {1e3 * once:.1f} ms")
print(f"The network takes {1e3 * (twice - once):.1f} ms, so a call is {once / (twice - once):.2f} times that")
