#include "tests/support/deferred_device.h"

#include <cstring>

#include "core/fail.h"
#include "dist/job/peer_wait.h"
#include "kernels/kernel.h"
#include "tests/support/stream_simulator.h"

namespace shardseg::test {
namespace {

class DeferredDevice : public Device {
 public:
  DeferredDevice(std::unique_ptr<Device> cpu, const Adversary& adversary)
      : cpu_(std::move(cpu)), deaf_stream_(adversary.deaf_stream), simulator_(adversary.order) {
    for (int stream = 0; stream < kStreamCount; ++stream) simulator_.create_stream();
  }

  DeviceInfo info() const override { return cpu_->info(); }
  size_t slab_bytes() const override { return cpu_->slab_bytes(); }
  std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction) override {
    require_set_up("Planning");
    return std::make_unique<DeferredConvolution>(*this, cpu_->plan_convolution(shape, direction));
  }

  Memory allocate(size_t bytes) override {
    require_set_up("Allocating");
    return {simulator_.memory().allocate(bytes), [this](std::byte* data) {
              if (drain()) simulator_.memory().release(data);
            }};
  }
  Memory allocate_pinned(size_t bytes) override {
    require_set_up("Allocating");
    const Memory pinned = cpu_->allocate_pinned(bytes);
    return {pinned.get(), [this, pinned](std::byte*) { drain(); }};
  }
  Event create_event() override {
    require_set_up("Creating an event");
    return {simulator_.create_event()};
  }

  void copy(void* to, const void* from, size_t bytes, CopyKind kind, Stream stream) override {
    if (bytes == 0) return;
    if (simulator_.memory().holds(to, bytes) != (kind != CopyKind::to_host) ||
        simulator_.memory().holds(from, bytes) != (kind != CopyKind::to_device)) {
      fail("A copy's kind does not match its addresses, or it runs past an allocation.");
    }
    enqueue(stream, at_once([=] { std::memcpy(to, from, bytes); }));
  }
  void launch(const Kernel& kernel, Stream stream) override {
    compute(stream, [this, kernel, stream] { cpu_->launch(kernel, stream); });
  }
  void run_on_host(std::shared_ptr<HostWork> work, Stream stream) override {
    // MPI moves data whenever any thread calls it, so the memory stays open during a transfer.
    enqueue(stream, at_once([this, work] {
              simulator_.memory().open();
              work->start();
            }));
    enqueue(stream, [work] { return work->poll(); });
    enqueue(stream, at_once([this] { simulator_.memory().close(); }));
  }
  void record(Event event, Stream stream) override { simulator_.record(event.id, forked(stream)); }
  void wait(Stream stream, Event event) override {
    if (stream != deaf_stream_) simulator_.wait(static_cast<int>(stream), event.id);
  }

  void synchronize(Event event) override {
    require_set_up("Waiting");
    for (dist::PeerWait wait; !simulator_.reach_event(event.id);) wait.pause();
  }
  void synchronize() override {
    require_set_up("Waiting");
    for (dist::PeerWait wait; !simulator_.finish_all();) wait.pause();
  }

  std::unique_ptr<Graph> capture(const std::function<void()>& enqueue) override {
    if (deaf_stream_) return nullptr;  // The capture's own checks would find the fault first.
    simulator_.begin_capture(static_cast<int>(Stream::compute));
    enqueue();
    std::optional<StreamSimulator::Captured> calls = simulator_.end_capture();
    if (!calls) fail("A captured stream has not rejoined the compute stream.");
    return std::make_unique<DeferredGraph>(simulator_, std::move(*calls));
  }
  void begin_step() override { in_step_ = true; }
  void end_step() override { in_step_ = false; }

 private:
  class DeferredConvolution : public Convolution {
   public:
    DeferredConvolution(DeferredDevice& device, std::shared_ptr<Convolution> plan)
        : device_(device), plan_(std::move(plan)) {}

    size_t workspace_bytes() const override { return plan_->workspace_bytes(); }
    size_t packed_bytes() const override { return plan_->packed_bytes(); }
    int64_t packed_layout() const override { return plan_->packed_layout(); }
    void pack(const float* weights, void* packed, Stream stream) override {
      device_.compute(stream, [=, plan = plan_] { plan->pack(weights, packed, stream); });
    }
    void run(const ConvOperands& operands, Stream stream) override {
      device_.compute(stream, [=, plan = plan_] { plan->run(operands, stream); });
    }

   private:
    DeferredDevice& device_;
    std::shared_ptr<Convolution> plan_;
  };

  class DeferredGraph : public Graph {
   public:
    DeferredGraph(StreamSimulator& simulator, StreamSimulator::Captured calls)
        : simulator_(simulator), calls_(std::move(calls)) {}
    void launch() override { simulator_.launch(calls_, static_cast<int>(Stream::compute)); }

   private:
    StreamSimulator& simulator_;
    StreamSimulator::Captured calls_;
  };

  void require_set_up(const char* action) const {
    if (in_step_ || simulator_.capturing()) fail("{} is not allowed inside a step.", action);
  }
  int forked(Stream stream) const {
    const int index = static_cast<int>(stream);
    if (simulator_.capturing() && !simulator_.captures(index)) fail("Stream {} has not been forked.", index);
    return index;
  }
  void enqueue(Stream stream, StreamSimulator::Task task) {
    simulator_.enqueue(forked(stream), std::move(task));
  }
  void compute(Stream stream, const std::function<void()>& call) {
    enqueue(stream, at_once([this, call] {
              call();
              cpu_->synchronize();
            }));
  }
  /// Releasing memory waits for the work that may use it, as on a GPU.
  bool drain() {
    if (std::uncaught_exceptions() > 0) return false;
    for (dist::PeerWait wait; !simulator_.finish_all();) wait.pause();
    return true;
  }

  std::unique_ptr<Device> cpu_;
  std::optional<Stream> deaf_stream_;
  StreamSimulator simulator_;
  bool in_step_ = false;
};

}  // namespace

std::unique_ptr<Device> make_deferred_device(std::unique_ptr<Device> cpu, const Adversary& adversary) {
  return std::make_unique<DeferredDevice>(std::move(cpu), adversary);
}

}  // namespace shardseg::test
