import math

import pytest
from program import ROOT, settings, shardseg, steps

RECIPES = sorted((ROOT / "launch/recipes").glob("*.json"))


def test_the_four_recipes_are_there():
    assert {"ct", "fractal", "membranes", "mri"} <= {recipe.stem for recipe in RECIPES}


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.stem)
def test_a_recipe_runs_a_step_on_two_shards(tmp_path, recipe):
    kind = "fractal" if recipe.stem == "fractal" else "shapes"
    classes = 1 if recipe.stem == "membranes" else 3
    shardseg("synth", "--kind", kind, "--classes", classes, "--cases", 5, "--out", tmp_path / "data")
    smaller = {"train.steps": 1, "parallel.shards": [2, 1, 1]}
    if recipe.stem == "membranes":
        # Its own size must plan, and a smaller one must run.
        shardseg("plan", recipe, "--data", tmp_path / "data", "--memory", "80G")
        smaller |= {"data.patch": [32, 32, 32], "model.widths": [8, 16, 32]}
    shardseg(
        "train", recipe, "--data", tmp_path / "data", "--out", tmp_path / "run", *settings(smaller), ranks=2
    )
    (step,) = steps(tmp_path / "run")
    assert 0 < step["loss"] < math.inf and step["grad_norm"] > 0
