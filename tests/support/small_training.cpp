#include "tests/support/small_training.h"

#include <malloc.h>
#include <omp.h>

#include "core/random.h"
#include "nn/file/parameters.h"
#include "train/step/made_up_batch.h"

namespace shardseg::test {

SmallTraining::SmallTraining(const std::vector<std::string>& settings, const Group& group) {
  mallopt(M_PERTURB,
          0x100);  // New memory gets the low byte's complement, and all ones are NaN in every type.
  truth = [](int64_t pass, int64_t n, const Int3& at) {
    return static_cast<int16_t>(Random(pass).fork(n).fork(at[0] / 3).fork(at[1] / 3).below(at[2] / 3, 4) - 1);
  };
  image = [this](int64_t pass, int64_t n, const Int3& at) {
    return static_cast<float>(truth(pass, n, at)) + 0.1F * static_cast<float>(at[0]) +
           Random(n).fork(at[0]).fork(at[1]).normal(at[2]);
  };
  Config config =
      Config::load("", {"device=cpu", "precision=fp32", "data.patch=[12,8,8]", "data.batch=2",
                        "optimizer.kind=sgd", "optimizer.momentum=0.9", "train.loss_scale.initial=256"});
  for (const std::string& setting : settings) config.set(setting);
  if (config.model.graph.empty() && config.model.widths.empty()) config.set("model.widths=[8,12]");
  runtime = open_runtime(config, group);
  omp_set_num_threads(1);  // On tensors this small, waking a thread takes longer than the work.
  training::StepSpec spec =
      training::StepSpec::of(config, 1, data::labels_of_values({0, 1, 2}), group.size(), group.rank());
  spec.batch = training::plain_batch_format(spec);
  const auto source = [this, bytes = spec.batch.bytes, box = spec.owned(), samples = spec.samples(),
                       replica = spec.grid.replica()](int64_t pass, std::byte* staging) {
    auto* values = reinterpret_cast<float*>(staging);
    auto* classes = reinterpret_cast<int16_t*>(values + samples * box.voxels());
    for (int64_t n = replica * samples; n < (replica + 1) * samples; ++n) {
      for_each_voxel(box, [&](const Int3& voxel) {
        *values++ = image(pass, n, voxel);
        *classes++ = truth(pass, n, voxel);
      });
    }
    return bytes;
  };
  stepper = std::make_unique<training::Stepper>(runtime, spec, source);
  stepper->reset(nn::initial_weights(spec.network, 1));
}

std::vector<kernels::StepRecord> SmallTraining::run(int steps, float rate) {
  std::vector<kernels::StepRecord> records;
  while (std::ssize(records) < steps) {
    const int64_t count =
        std::min(steps - std::ssize(records), stepper->spec().config.train.steps_per_execution);
    for (const kernels::StepRecord& record : stepper->run(std::vector<kernels::StepInput>(count, {rate})))
      records.push_back(record);
  }
  return records;
}

Values flatten(const nn::Weights& weights) {
  Values values;
  for (const auto& [name, tensor] : weights)
    values.insert(values.end(), tensor.values.begin(), tensor.values.end());
  return values;
}

}  // namespace shardseg::test
