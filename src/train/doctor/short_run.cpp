#include "train/doctor/short_run.h"

#include "nn/file/parameters.h"
#include "train/step/made_up_batch.h"
#include "train/step/stepper.h"

namespace shardseg::training {

Config short_run_config(const Config& base) {
  Config config;
  config.hardware = base.hardware;
  config.parallel.timeout = base.parallel.timeout;
  config.merge(R"({"data": {"patch": [12, 10, 8], "batch": 1}, "model": {"widths": [8, 16]},
                   "train": {"steps_per_execution": 4, "loss_scale": {"initial": 256}}})",
               "the short run");
  return config;
}

std::vector<kernels::StepRecord> short_run(Runtime& runtime, const Config& config) {
  const Group& world = runtime.world;
  StepSpec spec = StepSpec::of(config, 1, data::labels_of_values({0, 1, 2}), world.size(), world.rank());
  spec.batch = plain_batch_format(spec);
  Stepper stepper(runtime, spec,
                  [&](int64_t pass, std::byte* staging) { return make_up_batch(spec, pass, staging); });
  stepper.reset(nn::initial_weights(spec.network, config.train.seed));
  std::vector<kernels::StepRecord> records;
  while (records.size() < 4) {
    for (const kernels::StepRecord& record :
         stepper.run({size_t(config.train.steps_per_execution), {0.01F}})) {
      records.push_back(record);
    }
  }
  return records;
}

}  // namespace shardseg::training
