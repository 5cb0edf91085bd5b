"""What nnU-Net's plans and dataset.json say, in shardseg's terms. What has none raises ValueError."""

from collections.abc import Sequence

from ..files import Json
from ..model import MAX_SHRINKING
from ..network import NORM_EPSILON

NORMS = {"InstanceNorm": "instance", "BatchNorm": "batch", "GroupNorm": "group", "None": "none"}


def _class_name(path: str | None) -> str:
    return str(path).rsplit(".", 1)[-1]


def configuration_of(plans: Json, name: str) -> Json:
    """With all that it inherits."""
    configuration: Json = {"inherits_from": name}
    for _ in plans["configurations"]:
        if parent := configuration.pop("inherits_from", None):
            configuration = plans["configurations"][parent] | configuration
    if configuration.get("previous_stage"):
        raise ValueError("a cascade's last stage needs the first one's prediction as input")
    return configuration


def layer_options(configuration: Json) -> tuple[str, int, float]:
    """The norm, its groups, and the activation's slope. Older plans leave them at the defaults."""
    options = configuration.get("architecture", {}).get("arch_kwargs", {})
    norm = _class_name(options.get("norm_op", "InstanceNorm")).removesuffix("2d").removesuffix("3d")
    activation = _class_name(options.get("nonlin", "LeakyReLU"))
    norm_options = options.get("norm_op_kwargs") or {}
    first_stride = (options.get("strides") or configuration["pool_op_kernel_sizes"])[0]
    if norm not in NORMS or activation not in ("LeakyReLU", "ReLU"):
        raise ValueError(f"shardseg has no block of {norm} and {activation}")
    if norm_options.get("eps", NORM_EPSILON) != NORM_EPSILON or options.get("nonlin_first"):
        raise ValueError("its norm has another epsilon, or follows the activation")
    if first_stride not in (1, [1, 1], [1, 1, 1]):
        raise ValueError("its first level has a stride")
    slope = (options.get("nonlin_kwargs") or {}).get("negative_slope", 0.01)
    return NORMS[norm], norm_options.get("num_groups", 8), 0 if activation == "ReLU" else slope


def labels_of(dataset: Json) -> Json:
    entries = {
        name: [int(value) for value in (values if isinstance(values, list | tuple) else [values])]
        for name, values in dataset["labels"].items()
    }
    ignore = entries.pop("ignore", None)
    values = sorted({value for entry in entries.values() for value in entry})
    names = {entry[0]: name for name, entry in entries.items() if len(entry) == 1}
    labels: Json = {"values": values, "names": [names.get(value, f"label {value}") for value in values]}
    if ignore:
        labels["ignore"] = ignore[0]
    if any(len(entry) > 1 for entry in entries.values()):
        regions = [(name, entry) for name, entry in entries.items() if set(entry) != {0}]
        labels["regions"] = [
            {
                "name": name,
                "classes": [values.index(value) for value in entry],
                "paints": values.index(paints),
            }
            for (name, entry), paints in zip(regions, dataset["regions_class_order"], strict=True)
        ]
    return labels


def _normalization(scheme: str, masked: bool, intensities: Json) -> Json:
    if scheme == "CTNormalization":
        keys = {"low": "percentile_00_5", "high": "percentile_99_5", "mean": "mean", "deviation": "std"}
        return {"kind": "ct"} | {ours: intensities[theirs] for ours, theirs in keys.items()}
    known: dict[str, Json] = {
        "ZScoreNormalization": {"kind": "masked_zscore" if masked else "zscore"},
        "NoNormalization": {"kind": "none"},
        "RescaleTo01Normalization": {"kind": "unit_range"},
        "RGBTo01Normalization": {"kind": "ct", "low": 0, "high": 255, "mean": 0, "deviation": 255},
    }
    if scheme not in known:
        raise ValueError(f"shardseg has no {scheme}")
    return known[scheme]


def _conventions(reader: str, configuration: Json) -> Json:
    order = configuration.get("resampling_fn_data_kwargs", {}).get("order", 3)
    linear = order == 1 or "torch" in configuration.get("resampling_fn_data", "")
    return {
        "interpolation": "linear" if linear else "spline",
        "bare_nifti": "LAS" if reader.startswith("Nibabel") else "LPS",
        "header_spacing": reader not in ("Tiff3DIO", "NaturalImage2DIO"),
        "max_shrinking": MAX_SHRINKING,
    }


def preprocessing_of(plans: Json, configuration: Json, dataset: Json, mirrored: Sequence[int]) -> Json:
    if configuration.get("preprocessor_name", "DefaultPreprocessor") != "DefaultPreprocessor":
        raise ValueError(f"shardseg has no {configuration['preprocessor_name']}")
    intensities = plans["foreground_intensity_properties_per_channel"]
    schemes = zip(configuration["normalization_schemes"], configuration["use_mask_for_norm"], strict=True)
    flat = 3 - len(configuration["spacing"])
    spacing = [0] * flat + configuration["spacing"]  # 0 keeps a volume's own, as a 2D model does its slices.
    reader = plans["image_reader_writer"]
    # Only ITK converts units, and only NIfTI's.
    converts = reader.startswith("SimpleITK") and ".nii" in dataset.get("file_ending", "")
    # The plans name a spacing even where nothing is resampled.
    resamples = configuration.get("resampling_fn_data") != "no_resampling_hack"
    return {
        "version": 1,
        "reorient": reader.endswith("WithReorient"),
        "axes": plans["transpose_forward"],
        "crop": True,
        "channels": [
            _normalization(scheme, masked, intensities.get(str(c), {}))
            for c, (scheme, masked) in enumerate(schemes)
        ],
        "spacing": spacing if resamples else None,
        "unit": "millimetre" if converts else "unknown",
        "mirror": [axis - flat in mirrored for axis in range(3)],
        "conventions": _conventions(reader, configuration),
    }
