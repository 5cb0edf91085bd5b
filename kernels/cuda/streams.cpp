#include "kernels/cuda/streams.h"

#include <algorithm>
#include <exception>

#include "core/fail.h"
#include "kernels/cuda/check.h"

namespace shardseg::kernels::cuda {

Streams::Streams(int gpu) {
  check(cudaSetDevice(gpu), "opening the GPU");
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "reading stream priorities");
  for (int index = 0; index < kStreamCount; ++index) {
    // Transfers must get their few blocks onto a GPU that convolutions fill.
    const int priority = static_cast<Stream>(index) == Stream::compute ? least : greatest;
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority), "creating a stream");
    streams_[index].reset(stream, cudaStreamDestroy);
  }
}

Streams::~Streams() { drain(); }

cudaStream_t Streams::native(Stream stream) const {
  if (capture_ && !capture_->streams.contains(stream)) {
    fail("Stream {} was used in a capture before it had waited for the compute stream.", int(stream));
  }
  return streams_[static_cast<int>(stream)].get();
}

Streams::NativeEvent Streams::make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return {event, cudaEventDestroy};
}

Event Streams::create_event() {
  const NativeEvent outside = make_event();
  events_.push_back({outside, make_event(), outside});
  return {static_cast<int>(events_.size()) - 1};
}

void Streams::record(Event event, Stream stream) {
  EventState& state = events_.at(event.id);
  check(cudaEventRecord((capture_ ? state.inside : state.outside).get(), native(stream)),
        "recording an event");
  if (capture_) {
    capture_->recorded.insert(event.id);
  } else {
    state.latest = state.outside;
  }
}

void Streams::wait(Stream stream, Event event) {
  const EventState& state = events_.at(event.id);
  if (capture_ && !capture_->recorded.contains(event.id)) {
    capture_->awaited.insert(event.id);
    return;
  }
  if (capture_) capture_->streams.insert(stream);
  check(cudaStreamWaitEvent(native(stream), (capture_ ? state.inside : state.latest).get(), 0),
        "ordering two streams");
}

std::vector<std::shared_ptr<Transport>> Streams::live_transports() const {
  std::vector<std::shared_ptr<Transport>> live;
  for (const std::weak_ptr<Transport>& transport : transports_) {
    if (!transport.expired()) live.push_back(transport.lock());
  }
  return live;
}

/// A blocking call would never return if a peer died.
void Streams::poll(const std::function<cudaError_t()>& query) {
  const std::vector<std::shared_ptr<Transport>> transports = live_transports();
  std::vector<std::function<void()>> watchers;
  for (const std::shared_ptr<Transport>& transport : transports) watchers.push_back(transport->watch());
  cudaError_t status = cudaSuccess;
  while ((status = query()) == cudaErrorNotReady) {
    for (const std::function<void()>& watcher : watchers) watcher();
  }
  check(status, "running enqueued work");
}

void Streams::synchronize(Event event) {
  cudaEvent_t latest = events_.at(event.id).latest.get();
  poll([&] { return transports_.empty() ? cudaEventSynchronize(latest) : cudaEventQuery(latest); });
}

void Streams::synchronize(Stream stream) {
  cudaStream_t queue = native(stream);
  poll([&] { return transports_.empty() ? cudaStreamSynchronize(queue) : cudaStreamQuery(queue); });
}

void Streams::synchronize() {
  for (int index = 0; index < kStreamCount; ++index) synchronize(static_cast<Stream>(index));
}

bool Streams::drain() noexcept {
  if (std::uncaught_exceptions() > 0 && !transports_.empty()) {
    return std::all_of(streams_.begin(), streams_.end(),
                       [](const auto& stream) { return cudaStreamQuery(stream.get()) == cudaSuccess; });
  }
  try {
    synchronize();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace shardseg::kernels::cuda
