#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/json_fwd.h"
#include "shardseg/box.h"

namespace shardseg::data {

/// What a model's training data looked like, so that `predict` can tell an input that is unlike it.
struct TrainedOn {
  struct Channel {
    double lowest = 0;          // Of all values.
    double highest = 0;         // Of the cases' usual values.
    double least_spread = 0;    // The narrowest range of a case's usual values.
    double least_contrast = 0;  // The same after normalising.
  };

  std::vector<Channel> channels;
  // Along the network's axes, in its unit. Zero where no case had one.
  Double3 finest{};
  Double3 coarsest{};
  std::string image_key;

  Json to_json() const;
  /// Throws the JSON library's exceptions.
  static TrainedOn from_json(const Json& json);
};

}  // namespace shardseg::data
