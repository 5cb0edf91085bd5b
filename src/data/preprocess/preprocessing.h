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
/// Every key but "version" may be left out.
struct Preprocessing {
  bool reorient = false;  // Turn and flip until W points right, H anterior and D superior.
  Int3 axes{0, 1, 2};     // Then the network's axis a is axis axes[a].
  bool crop = false;      // To the box where any channel is not 0.
  std::vector<ChannelNormalization> channels;  // Empty leaves any number of channels as they are.
  std::optional<Double3> spacing;              // Along the network's axes; 0 keeps one. Empty keeps all.
  io::LengthUnit unit = io::LengthUnit::unknown;
  double max_resampling = 4;
  std::array<bool, 3> mirror{true, true, true};  // The network's axes that training mirrored.
  Conventions conventions;

  std::optional<TrainedOn> trained_on;  // It changes no voxel. Imported and early models have none.

  std::string to_json() const;
  /// Empty text changes nothing in a volume. Throws InputError.
  static Preprocessing from_json(const std::string& json);
};

}  // namespace shardseg::data
