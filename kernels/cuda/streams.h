#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "shardseg/device.h"

namespace shardseg::kernels::cuda {

/// Something that enqueues work which only other ranks can complete.
class Transport {
 public:
  virtual ~Transport() = default;
  /// For one wait of the host, which calls the result between polls. That throws if the wait is hopeless.
  virtual std::function<void()> watch() = 0;
};

/// A GPU's streams and events, and the graphs captured from them.
class Streams {
 public:
  /// Makes the GPU this thread's current one.
  explicit Streams(int gpu);
  ~Streams();
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  /// For enqueueing on.
  cudaStream_t native(Stream stream) const;

  Event create_event();
  void record(Event event, Stream stream);
  void wait(Stream stream, Event event);
  void synchronize(Event event);
  void synchronize(Stream stream);
  void synchronize();
  bool capturing() const { return capture_.has_value(); }
  std::unique_ptr<Graph> capture(const std::function<void()>& enqueue);

  /// Host waits watch the transport, and graphs keep it alive, as NCCL demands.
  void attach(std::weak_ptr<Transport> transport) { transports_.push_back(std::move(transport)); }
  /// For destructors. False if the work cannot finish, and releasing what it uses would hang: an exception
  /// unwinds one rank only.
  bool drain() noexcept;

 private:
  using NativeEvent = std::shared_ptr<CUevent_st>;
  class CapturedGraph;

  /// CUDA lets no event cross a capture's border, so captures record into a twin.
  struct EventState {
    NativeEvent outside;
    NativeEvent inside;
    NativeEvent latest;  // `outside`, or the end of the last graph that recorded it.
  };
  struct Capture {
    std::set<Stream> streams{Stream::compute};
    std::set<int> recorded;
    std::set<int> awaited;  // Before any record of their own, so they refer to work outside.
  };

  static NativeEvent make_event();
  std::vector<std::shared_ptr<Transport>> live_transports() const;
  void poll(const std::function<cudaError_t()>& query);

  std::array<std::shared_ptr<CUstream_st>, kStreamCount> streams_;
  std::vector<EventState> events_;
  std::optional<Capture> capture_;
  std::vector<std::weak_ptr<Transport>> transports_;
};

/// Of a device that open_gpu has made.
Streams& streams_of(Device& gpu);

}  // namespace shardseg::kernels::cuda
