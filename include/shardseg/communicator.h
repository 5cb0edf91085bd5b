#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "shardseg/stream.h"

namespace shardseg {

struct Message {
  int peer = 0;
  void* data = nullptr;
  size_t bytes = 0;
};

/// Moves device memory between ranks, in stream order. It offers only what NCCL has. All ranks must make
/// their calls, on all communicators, in one order.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual const char* transport() const = 0;
  /// Whether its calls only enqueue, so that a graph may capture them.
  virtual bool capturable() const = 0;

  /// Sums in place. Every rank receives the same bits.
  virtual void all_reduce(float* values, size_t count, Stream stream) = 0;
  /// `all` receives `bytes` from each rank, in rank order.
  virtual void all_gather(const void* mine, void* all, size_t bytes, Stream stream) = 0;
  virtual void broadcast(void* data, size_t bytes, int root, Stream stream) = 0;
  /// Sends and receives that progress together. There are no tags: messages between two ranks match in order.
  /// Only the ranks involved call it.
  virtual void exchange(std::span<const Message> sends, std::span<const Message> receives, Stream stream) = 0;

  /// Ranks of one colour, in their present order. Collective and blocking: for set-up.
  virtual std::unique_ptr<Communicator> split(int colour) = 0;

  /// `values` has a part of `count` for each rank. Each rank receives the sum of its own part, in place, and
  /// the other parts are left undefined.
  virtual void reduce_scatter(float* values, size_t count, Stream stream) {
    all_reduce(values, count * size(), stream);
  }
};

}  // namespace shardseg
