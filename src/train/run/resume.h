#pragma once

#include <string>

#include "shardseg/config.h"

namespace shardseg::training {

/// The config for continuing a run. It keeps the run's plan, and takes the present choices of hardware and
/// layout. Of the rest, what `requested` gives wins, except that changing the network, or the kind of loss or
/// optimizer, throws InputError.
Config resumed_config(const Config& requested, const std::string& stored_json);

}  // namespace shardseg::training
