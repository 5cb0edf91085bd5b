#pragma once

#include <string>

#include "data/training_data.h"
#include "shardseg/config.h"

namespace shardseg::training {

/// A config file with only what was asked for, so that the planner still fills in the rest.
std::string asked_json(const Config& asked);

/// The config for continuing a run. It keeps the run's plan, and takes the present choices of hardware and
/// layout. Of the rest, what `requested` gives wins, except that changing the network, or the kind of loss or
/// optimizer, throws InputError. Until the run `has_weights`, what it left open may still be chosen.
Config resumed_config(const Config& requested, const std::string& stored_json, bool has_weights);

/// What a run's weights were trained on.
struct Continuation {
  std::string preprocessing;
  std::string labels;  // JSON, or empty where that is not known.

  /// Throws InputError, naming the change, if the data has other channels or labels.
  void require_same_task(const data::TrainingData& data) const;
};

}  // namespace shardseg::training
