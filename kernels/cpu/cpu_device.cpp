#include "kernels/cpu/cpu_device.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "core/fail.h"
#include "core/machine.h"
#include "core/text.h"
#include "kernels/cpu/convolution/cpu_convolution.h"
#include "kernels/cpu/launch.h"

namespace shardseg::kernels {
namespace {

constexpr size_t kHugePage = 2 << 20;

/// Runs a convolution in its stream's order, and polls transfers after it.
class OrderedConvolution : public Convolution {
 public:
  OrderedConvolution(std::unique_ptr<Convolution> plan, std::function<void(Stream)> catch_up)
      : plan_(std::move(plan)), catch_up_(std::move(catch_up)) {}

  size_t workspace_bytes() const override { return plan_->workspace_bytes(); }
  size_t packed_bytes() const override { return plan_->packed_bytes(); }
  int64_t packed_layout() const override { return plan_->packed_layout(); }

  void pack(const float* weights, void* packed, Stream stream) override {
    catch_up_(stream);
    plan_->pack(weights, packed, stream);
  }
  void run(const ConvOperands& operands, Stream stream) override {
    catch_up_(stream);
    plan_->run(operands, stream);
  }

 private:
  std::unique_ptr<Convolution> plan_;
  std::function<void(Stream)> catch_up_;
};

class CpuDevice : public Device {
 public:
  CpuDevice(const CpuConfig& config, int sharers) : config_(config), sharers_(sharers) {}

  DeviceInfo info() const override {
    return {"cpu", fmt::format("{} ({}{})", cpu_model(), cpu::name_of(isa_), cpu::has_bf16() ? ", bf16" : ""),
            cpu::has_bf16() ? DType::bf16 : DType::fp32, available_memory() / sharers_};
  }

  std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction) override {
    return std::make_unique<OrderedConvolution>(cpu::plan_convolution(shape, direction, config_.convolution),
                                                [this](Stream stream) { catch_up(stream); });
  }
  size_t slab_bytes() const override { return config_.slab_bytes; }
  ConvolutionHabits habits(DType type) const override {
    return {.copies_operands = cpu::widens(type, config_.convolution)};
  }

  Memory allocate(size_t bytes) override {
    const bool large = bytes >= 4 * kHugePage;
    void* data = nullptr;
    if (posix_memalign(&data, large ? kHugePage : 256, std::max<size_t>(bytes, 1)) != 0) {
      fail("Out of memory: could not allocate {}. Use more ranks, a smaller data.patch, or train.recompute.",
           format_bytes(bytes));
    }
    if (large) madvise(data, bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(data), std::free};
  }
  Memory allocate_pinned(size_t bytes) override { return allocate(bytes); }

  Event create_event() override {
    events_.emplace_back();
    return {static_cast<int>(events_.size()) - 1};
  }

  void copy(void* to, const void* from, size_t bytes, CopyKind /*kind*/, Stream stream) override {
    catch_up(stream);
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  void launch(const Kernel& kernel, Stream stream) override {
    catch_up(stream);
    cpu::launch(kernel, isa_, scratch_.get());
  }

  void run_on_host(std::shared_ptr<HostWork> work, Stream stream) override {
    catch_up(stream);
    work->start();
    queue(stream).running = std::move(work);
    ++queue(stream).started;
  }

  void record(Event event, Stream stream) override { events_[event.id] = {stream, queue(stream).started}; }
  /// The host does the work of all streams, so it is the host that waits.
  void wait(Stream /*stream*/, Event event) override { synchronize(event); }

  void synchronize(Event event) override {
    const Mark& mark = events_[event.id];
    if (queue(mark.stream).started == mark.started) catch_up(mark.stream);
  }
  void synchronize() override {
    for (int stream = 0; stream < kStreamCount; ++stream) catch_up(static_cast<Stream>(stream));
  }

 private:
  /// Only a stream's latest host work can be unfinished.
  struct Queue {
    std::shared_ptr<HostWork> running;
    int64_t started = 0;
  };
  struct Mark {
    Stream stream = Stream::compute;
    int64_t started = -1;
  };

  Queue& queue(Stream stream) { return queues_[static_cast<int>(stream)]; }

  /// Polls all streams at least once, and until `stream` is idle. Open MPI moves data only while it is
  /// polled.
  void catch_up(Stream stream) {
    do {
      for (Queue& each : queues_) {
        if (each.running && each.running->poll()) each.running.reset();
      }
    } while (queue(stream).running);
  }

  CpuConfig config_;
  int sharers_;
  cpu::Isa isa_ = cpu::best_isa();
  std::unique_ptr<double[]> scratch_{new double[cpu::kReductionScratch]};
  std::array<Queue, kStreamCount> queues_;
  std::vector<Mark> events_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(const CpuConfig& config, int sharers) {
  return std::make_unique<CpuDevice>(config, sharers);
}

}  // namespace shardseg::kernels
