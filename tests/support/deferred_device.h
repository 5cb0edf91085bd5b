#pragma once

#include <optional>

#include "shardseg/device.h"

namespace shardseg::test {

struct Adversary {
  uint64_t order = 0;  // See StreamSimulator.
  /// Plants a fault: this stream ignores the events that it is told to wait for.
  std::optional<Stream> deaf_stream;
};

/// Computes with `cpu`, and is as strict as a GPU: work runs late and in a hostile order, the host cannot
/// touch its memory, and it throws on allocating or waiting inside a step or a capture.
std::unique_ptr<Device> make_deferred_device(std::unique_ptr<Device> cpu, const Adversary& adversary = {});

}  // namespace shardseg::test
