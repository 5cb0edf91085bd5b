#pragma once

#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "shardseg/config/device.h"
#include "shardseg/device.h"

namespace shardseg::training {

/// Stages the batch of forward pass `pass`, counted from 0, and returns how many bytes from the start are in
/// use. Several threads may call it at once.
using BatchSource = std::function<size_t(int64_t pass, std::byte* staging)>;

struct ReadAhead {
  int threads = 1;
  int buffers = 1;

  /// For batches of at most `bytes`, and this rank's cores.
  static ReadAhead for_device(DeviceKind device, size_t bytes);
  /// On a GPU, with any number of cores.
  static size_t most_pinned_bytes(size_t bytes);
};

/// Threads that stage the coming batches, each a whole one, in a ring of pinned buffers.
class BatchReader {
 public:
  BatchReader(Device& device, size_t bytes, const ReadAhead& ahead, BatchSource source);
  ~BatchReader();
  BatchReader(const BatchReader&) = delete;
  BatchReader& operator=(const BatchReader&) = delete;

  /// Waits for the pass's batch, or throws what staging it threw. Any pass but the one after the last that
  /// was released drops all that was read ahead.
  std::span<const std::byte> take(int64_t pass);
  /// Frees the buffer that was taken, for a later pass.
  void release();

 private:
  struct Slot {
    Memory buffer;
    std::optional<size_t> used;  // Empty until it is staged.
    std::exception_ptr failure;
  };

  Slot& slot_of(int64_t pass) { return slots_[pass % slots_.size()]; }
  void work();

  BatchSource source_;
  std::vector<Slot> slots_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<int64_t> oldest_;  // The first pass that is not released. The threads rest while it is empty.
  int64_t next_ = 0;               // The first that no thread has begun.
  int busy_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace shardseg::training
