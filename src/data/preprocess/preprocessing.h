#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/preprocess/conventions.h"
#include "data/preprocess/trained_on.h"
#include "io/volume.h"

namespace shardseg::data {

enum class Normalization : uint8_t {
  none,
  zscore,         // By the case's mean and deviation within the crop.
  masked_zscore,  // The same over the voxels where any channel is not 0. The others stay 0.
  ct,             // Clipped to [low, high], then by the given mean and deviation.
  unit_range      // The case's range becomes [0, 1].
};

struct ChannelNormalization {
  Normalization kind = Normalization::none;
  double low = 0;
  double high = 0;
  double mean = 0;
  double deviation = 1;
};

/// What turns a case's files into the network's input, in the order of the fields. A model stores it:
///
///     {"version": 1, "reorient": false, "axes": [0, 1, 2], "crop": true,
///      "channels": [{"kind": "ct", "low": -50, "high": 200, "mean": 80, "deviation": 40}],
///      "spacing": [2.5, 0.8, 0.8], "unit": "millimetre", "max_resampling": 4, "mirror": [true, true, false]}
///
/// Every key but "version" may be left out. "thick_axis", "shrink" and "swap" need version 2, since a
/// reader that overlooked them would predict nonsense.
struct Preprocessing {
  bool reorient = false;  // Turn and flip until W points right, H anterior and D superior.
  /// In turning, thick slices go to this axis whatever their slant, and the other two fit as best they can.
  std::optional<int64_t> thick_axis;
  Int3 axes{0, 1, 2};          // Then the network's axis a is axis axes[a].
  bool crop = false;           // To the box where any channel is not 0.
  bool ignores_empty = false;  // Stray voxels do not widen that box, and a z-score is of `ContentSums`.
  std::vector<ChannelNormalization> channels;  // Empty leaves any number of channels as they are.
  std::optional<Double3> spacing;              // Along the network's axes; 0 keeps one. Empty keeps all.
  Double3 shrink{1, 1, 1};  // `spacing` over the files' usual one. A file without one shrinks by this.
  io::LengthUnit unit = io::LengthUnit::unknown;
  double max_resampling = 4;
  std::array<bool, 3> mirror{true, true, true};  // The network's axes that training mirrored.
  std::vector<std::array<int64_t, 2>> swap;      // The classes that trade places in a mirror image.
  Conventions conventions;

  std::optional<TrainedOn> trained_on;  // It changes no voxel. Imported and early models have none.

  bool shrinks() const { return shrink != Double3{1, 1, 1}; }
  /// What a file without a spacing is taken to have.
  Double3 usual_spacing() const;

  /// What each class becomes in a mirror image. Empty if all stay. Throws InputError if `swap` has others.
  std::vector<int> mirror_partners(int classes) const;

  std::string to_json() const;
  /// Empty text changes nothing in a volume. Throws InputError.
  static Preprocessing from_json(const std::string& json);
};

}  // namespace shardseg::data
