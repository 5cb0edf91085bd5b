#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "shardseg/box.h"

namespace shardseg {

/// One augmentation: how often it is applied, and the range that its strength is drawn from.
struct Effect {
  double probability = 0;
  double low = 0;
  double high = 0;

  bool on() const { return probability > 0; }
};

using AxisSet = std::array<bool, 3>;

/// docs/augmentation.md gives the meaning of each range.
struct AugmentConfig {
  Effect rotation{0.2, -30, 30};
  Effect scaling{0.2, 0.7, 1.4};
  Effect elastic{0, 0, 0.08};
  Effect noise{0.1, 0, 0.1};
  Effect blur{0.1, 0.5, 1};
  Effect brightness{0.15, 0.75, 1.25};
  Effect contrast{0.15, 0.75, 1.25};
  Effect gamma{0.3, 0.7, 1.5};
  Effect low_resolution{0.125, 0.5, 1};
  Effect missing_wedge{0, 40, 60};
  AxisSet rotation_axes{true, true, true};
  AxisSet mirror{true, true, true};
  std::vector<std::array<int64_t, 2>> swap;  // Labels that trade places in a mirror image.
  Effect fourier_amplitude{0, 0.1, 4};
  Effect blank_cuboids{0, 0.1, 0.33};
  Effect gradient{0, 1, 5};

  static AugmentConfig none();
  bool enabled() const;
};

/// What a label is: a class, or the id of an object.
enum class Task : uint8_t { semantic, instances };
enum class Normalize : uint8_t { automatic, zscore, ct, none };
/// What validation keeps from training: whole cases, or a slab of each.
enum class Holdout : uint8_t { automatic, cases, slabs };
/// The network's axis that every case's thick slices are stacked along.
enum class ThickAxis : uint8_t { automatic, none, d, h, w };

struct DataConfig {
  Int3 patch{};  // Zero until planned.
  int64_t batch = 2;
  double foreground = 1.0 / 3;
  std::optional<int64_t> ignore_label;

  // With neither a share nor names, validation takes a fold.
  std::optional<double> validation_share;
  std::optional<std::vector<std::string>> validation_cases;
  int64_t fold = 0;
  int64_t folds = 5;
  std::string splits;
  std::string patient;

  std::optional<Double3> spacing;  // Empty for `auto`, and zero for `none`.
  double max_resampling = 4;
  Normalize normalize = Normalize::automatic;
  std::optional<bool> reorient;
  std::optional<bool> crop;
  std::string cache;

  AugmentConfig augment;
  int64_t preview = 0;

  // The names within a container or a patient's folder. Empty for the obvious ones.
  std::string image_key;
  std::string label_key;
  std::optional<int64_t> background_label;
  std::optional<double> mask_threshold;  // Empty for `auto`, and zero for `none`.

  Holdout holdout = Holdout::automatic;
  std::optional<int64_t> validation_gap;  // Planes between a slab and what is trained on.

  ThickAxis thick_axis = ThickAxis::automatic;
  std::optional<Double3> shrink;  // How much coarser the network's grid is than the files' usual one.
  double assume_background = 0;   // The share of unlabelled voxels that a sample takes for background.

  Task task = Task::semantic;
  Int3 core_radius{};  // How far an object's core lies from all else. Zero until planned.
};

}  // namespace shardseg
