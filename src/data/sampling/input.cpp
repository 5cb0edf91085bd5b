#include "data/sampling/input.h"

#include "data/labels.h"
#include "data/sampling/staging.h"
#include "exec/recorder.h"
#include "kernels/cpu/launch.h"
#include "kernels/kernel.h"

namespace shardseg::data {
namespace {

static_assert(kernels::SampleWarp::kOutside == kIgnoredClass);

void run_input(const DataConfig& config, const std::byte* staging, const Tensor& image, int16_t* classes,
               const std::function<Memory(size_t)>& scratch,
               const std::function<void(const Kernel&)>& launch) {
  if (image.elements() == 0) return;
  const AugmentConfig& augment = config.augment;
  const kernels::StagedSamples staged{staging, lay_out_staging(config, image.channels, image.box)};
  const Box& grown = staged.layout.grown;
  const kernels::Domain voxels{image.samples, grown.size(), 1};
  const bool filters = augment.blur.on() || augment.low_resolution.on();
  const bool wedge = AugmentAxes(config).wedge;
  const bool tones =
      augment.gamma.on() || augment.contrast.on() || augment.brightness.on() || augment.noise.on();
  if (!filters && !wedge && !tones) return launch(kernels::SampleWarp{voxels, staged, image.view(), classes});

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
