#pragma once

#include <utility>

#include "train/step/batch_reader.h"

namespace shardseg::training {

/// Uploads the next batch while the device works on this one.
class BatchFeeder {
 public:
  /// The upload, and the copy to where the recorded pass reads.
  static constexpr int kCopiesPerPass = 2;

  BatchFeeder(Device& device, size_t bytes, const ReadAhead& ahead, BatchSource source);

  /// Enqueues a copy of the pass's batch to `destination`.
  void deliver(int64_t pass, std::byte* destination);
  /// Call once a pass is enqueued: waits for the batch of `pass`, and uploads it beside that work.
  void upload(int64_t pass);

  /// The time spent waiting for batches since the last call. A GPU works through some of it.
  double take_waited_seconds() { return std::exchange(waited_, 0); }

 private:
  Device& device_;
  BatchReader reader_;
  Memory uploaded_;
  Event upload_done_;
  Event consumed_;
  std::optional<int64_t> uploaded_pass_;  // Until it is delivered.
  size_t uploaded_bytes_ = 0;
  double waited_ = 0;
};

}  // namespace shardseg::training
