#include <nvtx3/nvToolsExt.h>

#include "core/fail.h"
#include "core/text.h"
#include "kernels/cuda/check.h"
#include "kernels/cuda/cudnn/chooser.h"
#include "kernels/cuda/cudnn/convolution.h"
#include "kernels/cuda/gpus.h"
#include "kernels/cuda/launch.h"
#include "kernels/gpu_estimate.h"
#include "kernels/kernel.h"

namespace shardseg::kernels::cuda {
namespace {

class CudaDevice : public Device {
 public:
  CudaDevice(const GpuInfo& gpu, const CudaConfig& config, int sharers)
      : gpu_(gpu),
        config_(config),
        sharers_(sharers),
        streams_(gpu.index),
        chooser_(*this, cudnn_, config, gpu.name),
        scratch_(CudaDevice::allocate(kReductionScratch * sizeof(float))) {}

  Streams& streams() { return streams_; }

  DeviceInfo info() const override {
    // Ranks that share a GPU ask at different moments, so each goes by its share of what was free at first.
    const size_t share = std::max(free_at_start_ / sharers_, allocated_) - allocated_;
    // Kernels, graphs and NCCL's connections take their memory at first use, after the arena has.
    const size_t still_to_come = kGpuOverheadBytes / 3;
    return {"cuda", fmt::format("{} (sm_{})", gpu_.name, gpu_.capability), fastest_type(gpu_),
            std::max(std::min(free_bytes(), share), still_to_come) - still_to_come};
  }

  std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction) override {
    return cudnn::make_convolution(*this, cudnn_, {shape, direction},
                                   [this](const cudnn::Call& call) { return chooser_.choose(call); });
  }
  size_t slab_bytes() const override { return config_.slab_bytes; }
  ConvolutionHabits habits(DType /*type*/) const override { return {.plain_weights = true}; }

  Memory allocate(size_t bytes) override {
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, std::max<size_t>(bytes, 1));
    if (status == cudaErrorMemoryAllocation) fail_for_memory(bytes);
    check(status, "allocating memory");
    allocated_ += bytes;
    return {static_cast<std::byte*>(data), [this, bytes](std::byte* owned) {
              allocated_ -= bytes;
              if (streams_.drain()) cudaFree(owned);
            }};
  }

  Memory allocate_pinned(size_t bytes) override {
    void* data = nullptr;
    const cudaError_t status = cudaHostAlloc(&data, std::max<size_t>(bytes, 1), cudaHostAllocDefault);
    if (status == cudaErrorMemoryAllocation) {
      fail("Cannot pin {} of the host's memory. Give the job more memory, or use a smaller data.patch.",
           format_bytes(bytes));
    }
    check(status, "pinning memory");
    return {static_cast<std::byte*>(data), [this](std::byte* owned) {
              if (streams_.drain()) cudaFreeHost(owned);
            }};
  }

  void copy(void* to, const void* from, size_t bytes, CopyKind kind, Stream stream) override {
    constexpr std::array kKinds{cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice};
    if (bytes == 0 || to == from) return;
    // CUDA would wait for the stream anyway, but blind to a dead peer.
    if (kind != CopyKind::on_device && !streams_.capturing() &&
        is_pageable(kind == CopyKind::to_host ? to : from)) {
      streams_.synchronize(stream);
    }
    check(cudaMemcpyAsync(to, from, bytes, kKinds[static_cast<int>(kind)], streams_.native(stream)),
          "copying");
  }

  void launch(const Kernel& kernel, Stream stream) override {
    const bool reduces = std::visit([]<class Op>(const Op&) { return Reduction<Op>; }, kernel.op);
    if (reduces && stream != Stream::compute) fail("Reductions run on the compute stream only.");
    cuda::launch(kernel, reinterpret_cast<float*>(scratch_.get()), streams_.native(stream));
  }

  void run_on_host(std::shared_ptr<HostWork> /*work*/, Stream /*stream*/) override {
    fail("A host library cannot reach a GPU's memory. Use the NCCL or the staged transport.");
  }

  Event create_event() override { return streams_.create_event(); }
  void record(Event event, Stream stream) override { streams_.record(event, stream); }
  void wait(Stream stream, Event event) override { streams_.wait(stream, event); }
  void synchronize(Event event) override { streams_.synchronize(event); }
  void synchronize() override { streams_.synchronize(); }

  std::unique_ptr<Graph> capture(const std::function<void()>& enqueue) override {
    return config_.graphs ? streams_.capture(enqueue) : nullptr;
  }

  void begin_step() override { nvtxRangePushA("step"); }
  void end_step() override { nvtxRangePop(); }
  void push_range(const char* name) override { nvtxRangePushA(name); }
  void pop_range() override { nvtxRangePop(); }

 private:
  static bool is_pageable(const void* host) {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, host), "looking up an address");
    return attributes.type == cudaMemoryTypeUnregistered;
  }

  static size_t free_bytes() {
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "reading the free memory");
    return free;
  }

  [[noreturn]] void fail_for_memory(size_t bytes) const {
    const size_t room = allocated_ + free_bytes();
    fail(
        "GPU {} ({}) is out of memory: this rank needs at least {}, and can have {} of the GPU's {}. "
        "Use more ranks, train.recompute, or a smaller data.patch or data.batch. "
        "shardseg plan --memory {}M finds settings that fit.",
        gpu_.index, gpu_.name, format_bytes(allocated_ + bytes), format_bytes(room),
        format_bytes(gpu_.memory_bytes), room >> 20);
  }

  GpuInfo gpu_;
  CudaConfig config_;
  int sharers_;
  Streams streams_;
  cudnn::Handle cudnn_;
  cudnn::Chooser chooser_;
  size_t free_at_start_ = free_bytes();
  size_t allocated_ = 0;
  Memory scratch_;
};

}  // namespace

Streams& streams_of(Device& gpu) { return dynamic_cast<CudaDevice&>(gpu).streams(); }

}  // namespace shardseg::kernels::cuda

std::unique_ptr<shardseg::Device> shardseg::kernels::open_gpu(const GpuInfo& gpu, const CudaConfig& config,
                                                              int sharers) {
  return std::make_unique<cuda::CudaDevice>(gpu, config, sharers);
}
