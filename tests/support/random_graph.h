#pragma once

#include <string>
#include <vector>

#include "shardseg/tensor.h"

namespace shardseg::test {

struct RandomGraph {
  std::string json;
  Int3 patch;  // A small one that suits it.

  /// As --set assignments.
  std::vector<std::string> settings() const {
    return {"model.graph=" + json, "data.patch=" + to_string(patch)};
  }
};

struct GraphChoices {
  bool smooth = false;  // No layer has a kink.
  bool local = false;   // No norm but batch norm.
};

/// Up to three levels, with layers of every kind and with any window.
RandomGraph random_graph(uint64_t seed, const GraphChoices& choices = {});

/// Any split into `count` shards.
Int3 random_shards(uint64_t seed, int count);

}  // namespace shardseg::test
