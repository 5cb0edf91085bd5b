"""Reads a run's event files with the real TensorBoard, and compares them with its metrics.jsonl.

usage: python tensorboard_events.py RUN
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

run = Path(sys.argv[1])
expected = defaultdict(list)
for line in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()):
    step = line.pop("step")
    values = {f"validation_dice/{name}": dice for name, dice in line.pop("val_dice_per_class", {}).items()}
    for key, value in line.items():
        values[f"validation/{key[4:]}" if key.startswith("val_") else f"train/{key}"] = value
    for tag, value in values.items():
        if value is not None:
            expected[tag].append((step, float(np.float32(value))))

events = EventAccumulator(str(run / "tensorboard"), size_guidance={"scalars": 0}).Reload()
found = {
    tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]
}
wrong = sorted(tag for tag in found.keys() | expected.keys() if found.get(tag) != expected.get(tag))
if wrong or not found:
    sys.exit(f"TensorBoard reads other values than metrics.jsonl holds: {wrong}")
print(f"TensorBoard reads all {sum(map(len, found.values()))} values of {len(found)} curves.")
