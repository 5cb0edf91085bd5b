"""Trains the real nnU-Net on the CPU, for docs/accuracy.md, and prints its whole-volume Dice.

usage: nnunet_run.py DATASET WORK CONFIGURATION (--minutes M | --like RUN)

With --minutes it follows its own plan, and its schedule is fitted to that time. Its preprocessing and its
validation come on top. With --like it takes the network, patch, batch, spacing and steps of a shardseg run.
DATASET is in nnU-Net's layout, with a splits_final.json.
"""

import argparse
import json
import os
import shutil
import time
from pathlib import Path

NUMBER = 900
NAME = f"Dataset{NUMBER}_Compared"


def set_up(dataset, work):
    """nnU-Net reads its folders from the environment when it is imported."""
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(dataset, work / "raw" / NAME)
    for folder in ("raw", "preprocessed", "results"):
        os.environ[f"nnUNet_{folder}"] = str(work / folder)
    os.environ |= {"nnUNet_n_proc_DA": "1", "nnUNet_def_n_proc": "1"}


def take_plan(plan, config):
    axes = slice(-len(plan["patch_size"]), None)
    model, levels = config["model"], len(config["model"]["widths"])
    plan |= {
        "patch_size": config["data"]["patch"][axes],
        "batch_size": config["data"]["batch"],
        "spacing": config["data"]["spacing"][axes],
    }
    plan["architecture"]["arch_kwargs"] |= {
        "n_stages": levels,
        "features_per_stage": model["widths"],
        "kernel_sizes": [kernel[axes] for kernel in model["kernels"]],
        "strides": [stride[axes] for stride in model["strides"]],
        "n_conv_per_stage": [2] * levels,
        "n_conv_per_stage_decoder": [2] * (levels - 1),
    }


def prepare(dataset, work, configuration, config):
    from nnunetv2.experiment_planning import plan_and_preprocess_api as api

    api.extract_fingerprints([NUMBER], num_processes=1)
    api.plan_experiments([NUMBER])
    folder = work / "preprocessed" / NAME
    if config:
        plans = json.loads((folder / "nnUNetPlans.json").read_text())
        take_plan(plans["configurations"][configuration], config)
        (folder / "nnUNetPlans.json").write_text(json.dumps(plans))
    api.preprocess([NUMBER], configurations=[configuration], num_processes=[1])
    shutil.copyfile(dataset / "splits_final.json", folder / "splits_final.json")


def train(configuration, progress):
    """Its own steps, without its epochs' validation and plots. `progress` maps a step to [0, 1]."""
    import torch
    from nnunetv2.run.run_training import get_trainer_from_args

    os.environ |= {"nnUNet_n_proc_DA": "0"}  # It augments in this process, on the same cores.
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    trainer = get_trainer_from_args(NAME, configuration, 0, device=torch.device("cpu"))
    trainer.on_train_start()
    trainer.network.train()
    steps, started = 0, time.monotonic()
    while (done := progress(steps, time.monotonic() - started)) < 1:
        trainer.lr_scheduler.step(done * trainer.num_epochs)
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    trainer.inference_allowed_mirroring_axes = None  # shardseg's validation does not mirror either.
    trainer.perform_actual_validation()
    summary = json.loads((Path(trainer.output_folder) / "validation/summary.json").read_text())
    print(f"Dice {summary['foreground_mean']['Dice']:.4f} after {steps} steps")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("configuration", choices=["2d", "3d_fullres"])
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--minutes", type=float)
    length.add_argument("--like", type=Path)
    asked = parser.parse_args()
    config = asked.like and json.loads((asked.like / "config.json").read_text())
    set_up(asked.dataset, asked.work / "nnunet")
    prepare(asked.dataset, asked.work / "nnunet", asked.configuration, config)
    train(
        asked.configuration,
        lambda steps, seconds: steps / config["train"]["steps"] if config else seconds / 60 / asked.minutes,
    )


if __name__ == "__main__":
    main()
