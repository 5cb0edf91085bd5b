#pragma once

#include <future>
#include <utility>

#include "shardseg/device.h"

namespace shardseg::training {

/// Stages the batch of forward pass `pass`, counted from 0. It runs on a thread of its own.
using BatchSource = std::function<void(int64_t pass, std::byte* staging)>;

/// Reads and uploads the next batch while the device works on this one.
class BatchFeeder {
 public:
  BatchFeeder(Device& device, size_t bytes, BatchSource source);

  /// Enqueues a copy of the pass's batch to `destination`, and starts to read the next one.
  void deliver(int64_t pass, std::byte* destination);
  /// Call once the pass is enqueued: waits for the next batch, and uploads it beside the pass.
  void upload_next();

  /// The time spent waiting for batches since the last call. A GPU works through some of it.
  double take_waited_seconds() { return std::exchange(waited_, 0); }

 private:
  void start_reading(int64_t pass);

  Device& device_;
  size_t bytes_;
  BatchSource source_;
  Memory pinned_;
  Memory uploaded_;
  Event upload_done_;
  Event consumed_;
  int64_t next_ = -1;
  double waited_ = 0;
  std::future<void> reading_;  // Last, so that it ends before the buffers go.
};

}  // namespace shardseg::training
