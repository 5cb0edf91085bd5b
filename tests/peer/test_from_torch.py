"""Modules go through `from_torch`, train as in PyTorch, and come back.

It needs what parity.py does, and pytest.
"""

import copy
import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import pytest
import torch
from harness import run, training_steps
from methods import build_optimizer, total_loss
from monai.networks import nets
from package import shardseg
from parity import STEPS, TOLERANCE, Trial, change_error, config_of, write_cases
from program import BINARY, ROOT
from torch import nn
from torch.nn import functional


class Own(nn.Module):
    """Functions, a bare parameter, a second name, and a layer that is never used."""

    def __init__(self):
        super().__init__()
        self.filters = nn.Parameter(torch.randn(8, 1, 3, 3, 3) / 5)
        self.norm = nn.BatchNorm3d(8)
        self.middle = self.again = nn.Conv3d(8, 8, 3, padding="same", dilation=2)
        self.spare = nn.Linear(2, 2)
        self.head = nn.Conv3d(16, 3, 1)

    def forward(self, image):
        skip = functional.silu(self.norm(functional.conv3d(image, self.filters, padding=2)))[
            ..., 1:-1, 1:-1, 1:-1
        ]
        x = self.again(functional.avg_pool3d(skip, 2))
        x = functional.interpolate(x.relu_(), size=skip.shape[2:])
        x += skip
        return self.head(torch.cat([x, skip], dim=1))


MODULES = {
    "UNet": lambda: nets.UNet(3, 1, 3, (8, 16, 32), (2, 2)),
    "UNet-residual": lambda: nets.UNet(3, 1, 3, (8, 16, 32), (2, 2), num_res_units=2, norm="batch"),
    "BasicUNet": lambda: nets.BasicUNet(3, 1, 3, (8, 8, 16, 16, 32, 8)),
    "SegResNet": lambda: nets.SegResNet(3, 8, 1, 3),
    "MedNeXt": lambda: nets.MedNeXt(3, 8, 1, 3, kernel_size=3, use_residual_connection=True),
    "DynUNet": lambda: nets.DynUNet(3, 1, 3, [3] * 3, [1, 2, 2], [2, 2], filters=[8, 16, 32], res_block=True),
    "own": Own,
}


@pytest.mark.parametrize("name", MODULES)
def test_a_module_trains_on_four_shards_as_in_pytorch_and_loads_back(name, tmp_path):
    torch.manual_seed(0)
    module = MODULES[name]()
    trial = Trial((2, 2, 1), patch=(32, 32, 32), model={"graph": ""})
    images, labels = write_cases(trial, 0, tmp_path / "data")
    config = config_of(trial, shardseg.from_torch(module, tmp_path / "net.safetensors", channels=1))
    del config["model"]["graph"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    run(BINARY, 4, "train", tmp_path / "config.json", "--data", tmp_path / "data", "--out", tmp_path / "run")

    reference = copy.deepcopy(module).double()
    optimizer, _ = build_optimizer(list(reference.parameters()), config["optimizer"], STEPS)
    most_loss, most_norm, most_change = TOLERANCE["fp32"]
    steps = training_steps(tmp_path / "run")
    assert len(steps) == STEPS
    for step in steps:
        optimizer.zero_grad()
        loss = total_loss([reference(images)], labels, config["loss"], [[0], [1], [2]], 3)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(reference.parameters(), config["optimizer"]["clip"])
        optimizer.step()
        assert step["loss"] == pytest.approx(loss.item(), rel=most_loss)
        assert step["step"] > 1 or step["grad_norm"] == pytest.approx(norm.item(), rel=most_norm)

    def floats(of):
        return {key: value.clone() for key, value in of.state_dict().items() if value.is_floating_point()}

    start = floats(module)
    module.load_state_dict(shardseg.state_dict(tmp_path / "run"))
    error = change_error(start, floats(reference), floats(module))
    print(f"{name}: loss {abs(steps[-1]['loss'] / loss.item() - 1):.0e}, weight change {error:.0e}")
    assert error <= most_change
    found = shardseg.load(tmp_path / "run", {"precision": "fp32"}, probabilities=True).segment(
        images[0].float()
    )
    expected = module.eval()(images[:1].float())[0].softmax(0).detach().numpy()
    assert found.probabilities == pytest.approx(expected, abs=1e-3)


class Calling(nn.Module):
    def __init__(self, act):
        super().__init__()
        self.conv, self.act = nn.Conv3d(1, 1, 1), act

    def forward(self, image):
        return self.act(self.conv(image), self.conv)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda x, _: torch.tanh(x), r"calls tanh at .*test_from_torch.py:\d+, and shardseg has no layer"),
        (lambda x, _: x * 2, "calls mul"),
        (lambda x, _: x + 1, "calls add"),
        (lambda x, _: x if x.shape[2] > 150 else x.relu(), "depend on the size"),
        (lambda x, _: x.flip(2), "calls flip"),
        (lambda x, _: x[:, :, ::2], "cut the ends"),
        (lambda x, conv: conv(x), "conv calls conv3d.*cannot share"),
        (lambda x, conv: functional.conv3d(x, 2 * conv.weight), "weights are computed"),
        (lambda x, _: functional.pad(x, [1] * 6, "reflect"), "with zeros"),
        (lambda x, _: functional.instance_norm(x, eps=1e-3), "eps"),
        (lambda x, _: functional.interpolate(x, None, 2, "trilinear", True), "align_corners"),
        (lambda x, _: (x[..., 1:].relu_(), x + x)[1], "calls add.*through a view"),
        (lambda x, _: (x[..., 1:].relu_(), x)[1], "result was changed in place"),
        (lambda x, _: (x, x), "one tensor of logits"),
        (lambda x, _: functional.max_pool3d(x, 2), "patch"),
    ],
)
def test_what_the_graph_lacks_is_refused_by_name(act, words, tmp_path):
    with pytest.raises(shardseg.InputError, match=words):
        shardseg.from_torch(Calling(act), tmp_path / "net.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_moved_run_asks_for_the_file_with_its_names(tmp_path):
    with torch.inference_mode():
        first = shardseg.from_torch(Own(), tmp_path / "net.safetensors")
    run(BINARY, 1, "synth", "--classes", 2, "--out", tmp_path / "data")
    done = shardseg.train(tmp_path / "data", tmp_path / "run", {"model.init": first, "train.steps": 2})
    expected = shardseg.state_dict(done)
    moved = first.rename(tmp_path / "moved.safetensors")
    other = shardseg.from_torch(MODULES["DynUNet"](), tmp_path / "other.safetensors")
    for wrong in (None, other):
        with pytest.raises(shardseg.InputError, match="Give `init`"):
            shardseg.state_dict(done, wrong)
    torch.testing.assert_close(shardseg.state_dict(done, moved), expected, rtol=0, atol=0)


def test_the_warning_of_frozen_layers_names_what_keeps_them(tmp_path):
    module = Own()
    module.filters.requires_grad_(False)
    module.middle.requires_grad_(False)
    with pytest.warns(match="model.freeze") as warned:
        first = shardseg.from_torch(module, tmp_path / "net.safetensors")
    freeze = json.loads(re.search(r"\[.*\]", str(warned[0].message))[0])
    run(BINARY, 1, "synth", "--classes", 2, "--out", tmp_path / "data")
    config = {"model.init": first, "model.freeze": freeze, "train.steps": 2}
    trained = shardseg.state_dict(shardseg.train(tmp_path / "data", tmp_path / "run", config))
    for name, tensor in module.named_parameters():
        assert torch.equal(trained[name], tensor) == (not tensor.requires_grad or "spare" in name), name


def test_the_manuals_lines_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(BINARY, 1, "synth", "--classes", 2, "--out", "Task04_Hippocampus")
    (code,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(code.replace('"steps": 400', '"steps": 4'), {})
    assert len(training_steps(tmp_path / "own")) == 4
