#include <benchmark/benchmark.h>

#include "kernels/cpu/cpu_device.h"
#include "kernels/kernel.h"

namespace shardseg {
namespace {

Memory filled(Device& device, DType type, int64_t count) {
  Memory memory = device.allocate(count * size_of(type));
  const kernels::Domain all = kernels::Domain::flat(count);
  device.launch(kernels::Fill{all, kernels::flat_view(memory.get(), type, all), 0.5F}, Stream::compute);
  return memory;
}

/// Reports the rate of the products that a direct convolution would need. Algorithms and directions are
/// numbered as in their enums.
void convolution(benchmark::State& state) {
  const auto device = kernels::make_cpu_device({static_cast<CpuAlgorithm>(state.range(0))});
  const auto direction = static_cast<ConvDirection>(state.range(1));
  const int64_t channels = state.range(2);
  const int64_t side = 2048 / channels;
  const int64_t stride = state.range(3);
  const Int3 size{16 / stride, side / stride, side / stride};
  const ConvShape shape{DType::bf16,      1,    channels,  channels * stride,
                        {16, side, side}, size, {3, 3, 3}, {stride, stride, stride},
                        {1, 1, 1}};
  const auto plan = device->plan_convolution(shape, direction);
  const Memory input = filled(*device, shape.type, shape.input_elements());
  const Memory output = filled(*device, shape.type, shape.output_elements());
  const Memory weights = filled(*device, DType::fp32, shape.weight_elements());
  const Memory packed = plan->packed_bytes() > 0 ? device->allocate(plan->packed_bytes()) : weights;
  const Memory workspace = device->allocate(plan->workspace_bytes());
  if (packed != weights) plan->pack(reinterpret_cast<float*>(weights.get()), packed.get(), Stream::compute);
  for (auto _ : state) plan->run({input.get(), packed.get(), output.get(), workspace.get()}, Stream::compute);
  state.SetItemsProcessed(state.iterations() * product(size) * shape.weight_elements());
}
BENCHMARK(convolution)
    ->ArgsProduct({{1, 2, 3, 4}, {0, 1, 2}, {16, 32, 64, 128, 256}, {1}})
    ->ArgsProduct({{1, 4}, {0, 1, 2}, {16, 32, 64, 128}, {2}})
    ->ArgNames({"algorithm", "direction", "channels", "stride"})
    ->Unit(benchmark::kMillisecond)
    ->UseRealTime();

/// The passes around a convolution, on 64^3 voxels of 32 channels. Reports the bytes read and written.
void fused_pass(benchmark::State& state) {
  const auto device = kernels::make_cpu_device();
  Tensor first{nullptr, DType::bf16, 1, Box::of_size({64, 64, 64}), 32};
  Tensor second = first;
  const std::array memory{filled(*device, first.type, first.elements()),
                          filled(*device, first.type, first.elements()), filled(*device, DType::fp32, 256)};
  first.data = memory[0].get();
  second.data = memory[1].get();
  auto* table = reinterpret_cast<float*>(memory[2].get());
  const kernels::Activation activation{table, first.channels, 0.01F};
  const kernels::Domain domain = kernels::domain_of(first);
  using Stored = kernels::StoredGradient<1>;
  const kernels::NormBackward<Stored> back{domain, {second.view()}, first.view(), activation};
  const std::array<std::pair<Kernel, int>, 4> cases{
      {{kernels::Transfer{domain, first.view(), second.view(), activation}, 2},
       {kernels::ShiftedSums{domain, first.view(), kernels::strided(first.view(), {0, 0, 0}), table + 128},
        1},
       {kernels::NormGradientSums<Stored>{back, table + 128}, 2},
       {kernels::NormGradient<Stored>{back, table, second.view()}, 3}}};
  const auto& [kernel, tensors] = cases.at(state.range(0));
  for (auto _ : state) device->launch(kernel, Stream::compute);
  state.SetLabel(std::visit([](const auto& op) { return op.kName; }, kernel.op));
  state.SetBytesProcessed(state.iterations() * tensors * static_cast<int64_t>(first.bytes()));
}
BENCHMARK(fused_pass)->DenseRange(0, 3)->Unit(benchmark::kMillisecond)->UseRealTime();

}  // namespace
}  // namespace shardseg
