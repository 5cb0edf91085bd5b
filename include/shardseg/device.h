#pragma once

#include <functional>
#include <memory>
#include <string>

#include "shardseg/convolution.h"

namespace shardseg {

struct Kernel;

/// Owns memory that is aligned to 256 bytes and starts with any content. It must not outlive its device.
using Memory = std::shared_ptr<std::byte>;

enum class CopyKind : uint8_t { to_device, to_host, on_device };

/// Work that the host carries out in a stream's order, such as an MPI transfer. It may be started again once
/// it has finished.
class HostWork {
 public:
  virtual ~HostWork() = default;
  virtual void start() = 0;
  /// Makes progress, and says whether the work has finished.
  virtual bool poll() = 0;
};

/// Captured work on all streams. It begins and ends on the compute stream.
class Graph {
 public:
  virtual ~Graph() = default;
  virtual void launch() = 0;
};

struct DeviceInfo {
  std::string kind;  // "cpu" or "cuda".
  std::string name;
  DType fastest_type = DType::fp32;
  size_t memory_bytes = 0;  // What this rank can still allocate.
};

/// A CPU or a GPU. The host never touches its memory. Calls that take a stream only enqueue work, and only
/// those may be made inside a step. One thread makes all calls.
class Device : public ConvolutionPlanner {
 public:
  virtual DeviceInfo info() const = 0;

  virtual Memory allocate(size_t bytes) = 0;
  /// Host memory that copies can read and write while the host goes on.
  virtual Memory allocate_pinned(size_t bytes) = 0;
  virtual Event create_event() = 0;

  /// The host's side must stay valid and untouched until the copy is known to be done.
  virtual void copy(void* to, const void* from, size_t bytes, CopyKind kind, Stream stream) = 0;
  /// Reductions share one scratch buffer, so they run on the compute stream only.
  virtual void launch(const Kernel& kernel, Stream stream) = 0;
  /// For devices whose memory a host library can reach. Others throw.
  virtual void run_on_host(std::shared_ptr<HostWork> work, Stream stream) = 0;
  virtual void record(Event event, Stream stream) = 0;
  virtual void wait(Stream stream, Event event) = 0;

  /// Block the host.
  virtual void synchronize(Event event) = 0;
  virtual void synchronize() = 0;

  /// Captures what `enqueue` enqueues, without running it. Null, with nothing enqueued, if the device cannot.
  virtual std::unique_ptr<Graph> capture(const std::function<void()>& /*enqueue*/) { return nullptr; }

  /// Bracket the calls of one step, which neither allocate nor block.
  virtual void begin_step() {}
  virtual void end_step() {}
  /// Name a stretch of work for profilers.
  virtual void push_range(const char* /*name*/) {}
  virtual void pop_range() {}

  /// Blocking copies, for set-up and results.
  void upload(void* to, const void* from, size_t bytes) {
    copy(to, from, bytes, CopyKind::to_device, Stream::compute);
    synchronize();
  }
  void download(void* to, const void* from, size_t bytes) {
    copy(to, from, bytes, CopyKind::to_host, Stream::compute);
    synchronize();
  }
};

}  // namespace shardseg
