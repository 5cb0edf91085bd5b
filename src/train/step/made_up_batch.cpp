#include "train/step/made_up_batch.h"

#include <numeric>

#include "core/fail.h"
#include "core/random.h"
#include "kernels/kernel.h"

namespace shardseg::training {

data::LabelSet MadeUpData::labels(Task task) const {
  constexpr int64_t kMostChannels = 4096;
  if (channels < 1 || channels > kMostChannels)
    refuse("--channels is {}. Give 1 to {}.", channels, kMostChannels);
  if (classes < 2 || classes > int64_t{data::kMostClasses}) {
    refuse("--classes is {}. Give 2 to {}, the background included.", classes, data::kMostClasses);
  }
  if (task == Task::instances) return data::labels_of_instances({});
  std::vector<int64_t> values(classes);
  std::iota(values.begin(), values.end(), 0);
  return data::labels_of_values(values);
}

BatchFormat plain_batch_format(const StepSpec& spec) {
  const size_t voxels = spec.samples() * spec.owned().voxels();
  const size_t image_bytes = voxels * spec.network.layers[0].channels * sizeof(float);
  const auto record = [=](exec::Recorder& recorder, const std::byte* staged, const Tensor& image,
                          int16_t* classes) {
    const kernels::Domain all = kernels::Domain::flat(image.elements());
    recorder.launch(kernels::Transfer{all, kernels::flat_view(staged, DType::fp32, all),
                                      kernels::flat_view(image.data, image.type, all)});
    recorder.copy(classes, staged + image_bytes, voxels * sizeof(int16_t));
  };
  return {std::max<size_t>(1, image_bytes + voxels * sizeof(int16_t)), record};
}

size_t make_up_batch(const StepSpec& spec, int64_t pass, std::byte* staging) {
  constexpr int64_t kBlock = 4;
  const Box box = spec.owned();
  const Int3& patch = spec.config.data.patch;
  const int64_t channels = spec.network.layers[0].channels;
  auto* value = reinterpret_cast<float*>(staging);
  auto* truth = reinterpret_cast<int16_t*>(value + spec.samples() * box.voxels() * channels);
  for (int64_t n = 0; n < spec.samples(); ++n) {
    const Random random =
        Random(spec.config.train.seed).fork(pass).fork(spec.grid.replica() * spec.samples() + n);
    const Random noise = random.fork("noise");
    for (int64_t d = box.low[0]; d < box.high[0]; ++d) {
      for (int64_t h = box.low[1]; h < box.high[1]; ++h) {
        for (int64_t w = box.low[2]; w < box.high[2]; ++w) {
          const int64_t label = random.below((d / kBlock * patch[1] + h / kBlock) * patch[2] + w / kBlock,
                                             spec.labels.classes());
          *truth++ = static_cast<int16_t>(label);
          const int64_t first = ((d * patch[1] + h) * patch[2] + w) * channels;
          for (int64_t c = 0; c < channels; ++c)
            *value++ = static_cast<float>(label) + noise.uniform(first + c, -2, 0);
        }
      }
    }
  }
  return reinterpret_cast<std::byte*>(truth) - staging;
}

}  // namespace shardseg::training
