#pragma once

#include "shardseg/config.h"

namespace shardseg {

/// What the user asked for, from a Config that a program hands to the library: a field that differs from its
/// default counts as given, and is checked as `set` would check it. Throws InputError. Never pass it a config
/// that planning has filled in, since that would make the planner's choices the user's.
Config as_asked(const Config& config);

}  // namespace shardseg
