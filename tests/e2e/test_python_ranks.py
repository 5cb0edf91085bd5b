"""Scripts under mpirun."""

import numpy as np
import pytest
from datasets import TINY, case
from package import run_script, shardseg
from program import IS_OPEN_MPI, steps

START = """
import numpy as np, shardseg
from datasets import TINY, case
cases = [case(number) for number in range(3)]
"""
WORK = """
run = shardseg.train(cases, "run", TINY | {"parallel.shards": [2, 1, 1]}, on_step=lambda _: print("callback"))
labels = shardseg.load(run, mode="tiles").predict(case(9, (20, 30, 30))[0])
np.save(f"{shardseg.rank()}-of-{shardseg.ranks()}.npy", labels)
"""
MPI4PY = "from mpi4py import MPI\nassert MPI.COMM_WORLD.allreduce(1) == 2\n"


@pytest.mark.parametrize("mpi4py", ["without", "before", "after"])
def test_two_shards_train_and_predict_as_one_rank_does(tmp_path, mpi4py):
    if mpi4py != "without" and not IS_OPEN_MPI:
        pytest.skip("Debian builds mpi4py for Open MPI")
    script = {"without": WORK, "before": MPI4PY + WORK + MPI4PY, "after": WORK + MPI4PY}[mpi4py]
    assert run_script(START + script, tmp_path, ranks=2).count("callback") == 4
    alone = shardseg.train([case(number) for number in range(3)], tmp_path / "alone", TINY)
    expected = [step["loss"] for step in steps(alone.folder)]
    assert [step["loss"] for step in steps(tmp_path / "run")] == pytest.approx(expected, rel=1e-4)
    labels = shardseg.predict(tmp_path / "run", case(9, (20, 30, 30))[0], mode="tiles")
    assert all(np.array_equal(np.load(tmp_path / f"{rank}-of-2.npy"), labels) for rank in (0, 1))


def test_an_error_of_any_rank_is_raised_on_all_and_the_job_goes_on(tmp_path):
    script = """
import pytest
model = shardseg.load(shardseg.train(cases, "run", TINY))
before = model.predict(cases[0][0])
with pytest.raises(shardseg.InputError, match="no key"):
    shardseg.train(cases, "other", {"typo": 1})
with pytest.raises(shardseg.InputError, match="holds a run already"):
    shardseg.train(cases, "run", TINY)
with pytest.raises(shardseg.InputError, match="different data"):
    shardseg.train([case(shardseg.rank())], "unlike", TINY)
with pytest.raises(shardseg.InputError, match="channel"):
    model.predict(np.stack(cases[0][:2]))
assert np.array_equal(model.predict(cases[0][0]), before)
endless = TINY | {"train.steps": 10**6}
assert not shardseg.train(cases, "long", endless, on_step=lambda _: shardseg.stop()).finished
if shardseg.rank() == 1:
    assert shardseg.load("run", alone=True).predict(cases[0][0]).shape == before.shape
    with pytest.raises(shardseg.InputError, match="alone=True"):
        shardseg.load("run")
print("survived")
"""
    assert run_script(START + script, tmp_path, ranks=3).count("survived") == 3


def test_an_uncaught_exception_on_one_rank_ends_the_job(tmp_path):
    script = 'assert shardseg.rank() == 0, "its own fault"\nshardseg.train(cases, "run", TINY)'
    assert "its own fault" in run_script(START + script, tmp_path, ranks=2, status=1)
