#include "data/sampling/input.h"

#include "core/voxels.h"
#include "data/labels.h"
#include "data/sampling/staging.h"
#include "exec/recorder.h"
#include "kernels/cpu/launch.h"
#include "kernels/kernel.h"

namespace shardseg::data {
namespace {

static_assert(kernels::SampleWarp::kOutside == kIgnoredClass);

using Scratch = std::function<Memory(size_t)>;
using Launch = std::function<void(const Kernel&)>;

void make_instance_targets(const Int3& core_radius, const kernels::StagedSamples& staged, int64_t samples,
                           int16_t* classes, const Scratch& scratch, const Launch& launch) {
  const kernels::StagingLayout& layout = staged.layout;
  const kernels::Domain grown{samples, layout.grown.size(), 1};
  const Memory ids = scratch(grown.elements() * sizeof(int64_t));
  const Memory kinds = scratch(grown.elements() * sizeof(int16_t));
  const kernels::WarpedIds warped{reinterpret_cast<int64_t*>(ids.get()),
                                  reinterpret_cast<int16_t*>(kinds.get())};
  launch(kernels::WarpIds{grown, staged, warped});
  kernels::InstanceTargets targets{
      {samples, layout.owned.size(), 1}, layout.owned, layout.grown, warped, classes};
  // Towards a cube's faces, edges and corners, each as far as an ellipsoid reaches.
  int32_t* offset = targets.around_core;
  for_each_voxel({{-1, -1, -1}, {2, 2, 2}}, [&](const Int3& direction) {
    if (direction == Int3{}) return;
    const double length = std::sqrt(3 - std::ranges::count(direction, 0));
    const Int3 step = per_axis(
        [&](int a) { return std::lround(static_cast<double>(direction[a] * core_radius[a]) / length); });
    *offset++ = static_cast<int32_t>(offset_in(Box::of_size(grown.size), step));
  });
  launch(targets);
}

void augment_image(const DataConfig& config, const kernels::StagedSamples& staged, const Tensor& image,
                   int16_t* classes, const Scratch& scratch, const Launch& launch) {
  const AugmentConfig& augment = config.augment;
  const Box& grown = staged.layout.grown;
  const kernels::Domain voxels{image.samples, grown.size(), 1};
  const bool filters = augment.blur.on() || augment.low_resolution.on();
  const AugmentAxes axes(config);
  const bool wedge = axes.wedge || axes.amplitude;
  const bool tones = augment.gamma.on() || augment.contrast.on() || augment.brightness.on() ||
                     augment.noise.on() || augment.blank_cuboids.on() || augment.gradient.on();
  if (!filters && !wedge && !tones && grown == image.box)
    return launch(kernels::SampleWarp{voxels, staged, image.view(), classes});

  Tensor warped{nullptr, DType::fp32, image.samples, grown, image.channels};
  Tensor filtered = warped;
  const Memory first = scratch(warped.bytes());
  const Memory second = filters || wedge ? scratch(warped.bytes()) : first;
  warped.data = first.get();
  filtered.data = second.get();
  launch(kernels::SampleWarp{voxels, staged, warped.view(), classes});
  for (int axis = 0; filters && axis < 3; ++axis) {
    launch(kernels::SampleFilter{kernels::domain_of(warped), staged, (axis == 1 ? filtered : warped).view(),
                                 (axis == 1 ? warped : filtered).view(), axis});
  }
  if (wedge)
    launch(kernels::SampleWedge{kernels::domain_of(warped), staged, warped.view(), filtered.view(), filters});
  launch(kernels::SampleTone{kernels::domain_of(image), staged, warped.view(image.box.low),
                             filtered.view(image.box.low), image.view()});
}

void run_input(const DataConfig& config, const std::byte* staging, const Tensor& image, int16_t* classes,
               const Scratch& scratch, const Launch& launch) {
  if (image.elements() == 0) return;
  const kernels::StagedSamples staged{staging, lay_out_staging(config, image.channels, image.box)};
  augment_image(config, staged, image, classes, scratch, launch);
  if (config.task == Task::instances)
    make_instance_targets(config.core_radius, staged, image.samples, classes, scratch, launch);
}

}  // namespace

size_t input_staging_bytes(const DataConfig& config, int64_t channels, const Box& owned, int64_t samples) {
  return samples * lay_out_staging(config, channels, owned).sample_bytes;
}

void record_input(exec::Recorder& recorder, const DataConfig& config, const std::byte* staging,
                  const Tensor& image, int16_t* classes) {
  run_input(
      config, staging, image, classes, [&](size_t bytes) { return recorder.scratch(bytes); },
      [&](const Kernel& kernel) { recorder.launch(kernel); });
}

void compute_input(const DataConfig& config, const std::byte* staging, const Tensor& image,
                   int16_t* classes) {
  run_input(
      config, staging, image, classes,
      [](size_t bytes) { return Memory(new std::byte[bytes], std::default_delete<std::byte[]>()); },
      [](const Kernel& kernel) { kernels::cpu::launch(kernel, kernels::cpu::best_isa(), nullptr); });
}

}  // namespace shardseg::data
