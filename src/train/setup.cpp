#include "train/setup.h"

#include <set>

#include "core/fail.h"
#include "core/log.h"
#include "core/text.h"
#include "nn/file/outputs.h"
#include "nn/file/parameters.h"
#include "runtime/threads.h"
#include "train/agreement.h"
#include "train/planning/limits.h"

namespace shardseg::training {
namespace {

void require_same_digest(const data::TrainingData& data, const Group& world) {
  if (world.broadcast(data.digest()) == data.digest()) return;
  refuse("Rank {} sees other data than rank 0. Give all machines the same copy of the data set.",
         world.rank());
}

}  // namespace

void describe_step(const Runtime& runtime, const Stepper& stepper) {
  const StepSpec& spec = stepper.spec();
  const Config& config = spec.config;
  const bool on_cpu = config.hardware.device == DeviceKind::cpu;
  inform("Device: {}, {}{}.", runtime.device->info().name, name_of(spec.type()),
         on_cpu ? fmt::format(", {} thread{} per rank", runtime::thread_count(),
                              runtime::thread_count() == 1 ? "" : "s")
                : "");
  inform("Ranks: {} = {} x shards {}. Patch {}, batch {}, {} parameters.", spec.grid.ranks(),
         spec.grid.replicas, to_string(spec.grid.shards), to_string(config.data.patch), config.data.batch,
         spec.network.learned_count());
}

Setup::Setup(Config config, const data::Source& source, const Group& world,
             const std::optional<Continuation>& continuation)
    : config_(agreed(std::move(config), world)),
      start_(continuation ? StartingPoint() : StartingPoint(config_)),
      runtime_(open_runtime(config_, world)),
      data_(open_data(source, continuation)),
      spec_(plan()),
      sampler_(data_, spec_.config, spec_.owned(), spec_.grid.replica() * spec_.samples(), spec_.samples()),
      stepper_(runtime_, spec_,
               [this](int64_t pass, std::byte* staging) { return sampler_.fill(pass, staging); }) {
  describe_step(runtime_, stepper_);
}

PlanTarget Setup::target() const {
  const std::vector<size_t> memory = runtime_.world.all_gather_value(runtime_.device->info().memory_bytes);
  const double pace = std::ranges::min(
      runtime_.world.all_gather_value(usual_pace(config_.hardware, runtime::thread_count())));
  return {runtime_.world.size(), std::ranges::min(memory), config_.hardware.device, pace,
          std::ranges::min(runtime_.world.all_gather_value(runtime_.world.node().size()))};
}

data::TrainingData Setup::open_data(const data::Source& source,
                                    const std::optional<Continuation>& continuation) {
  require_feasible(config_, 1, runtime_.world.size(), target().memory_bytes);
  data::TrainingData data(source, config_, runtime_.world,
                          continuation ? continuation->preprocessing : start_.preprocessing(),
                          continuation.has_value(), outlook_for(config_, target()));
  if (continuation) continuation->require_same_task(data);
  return data;
}

StepSpec Setup::plan() {
  const Group& world = runtime_.world;
  require_same_digest(data_, world);
  for (const std::string& reason : plan_training(config_, data_.fingerprint(), target()))
    inform("{}", reason);

  LossConfig& loss = config_.loss;
  if (loss.auto_class_weights)
    loss.class_weights = nn::automatic_class_weights(data_.labels(), loss.kind, data_.class_voxels());
  if (loss.inverse_class_weights)
    loss.class_weights = nn::inverse_class_weights(data_.labels(), loss.kind, data_.class_voxels());
  loss.auto_class_weights = loss.inverse_class_weights = false;
  require_same_config(config_, world);
  return StepSpec::of(config_, data_.channels(), data_.labels(), world.size(), world.rank());
}

void Setup::initialize() {
  const nn::Network& network = spec_.network;
  nn::Weights weights = nn::initial_weights(network, config_.train.seed);
  for (const int head : config_.model.prior ? network.heads : std::vector<int>()) {
    const auto bias = weights.find(network.layers[head].name + ".bias");
    if (bias != weights.end())
      bias->second.values = nn::prior_logits(data_.labels(), config_.loss.kind, data_.class_voxels());
  }
  stepper_.reset(start_.take_weights(network, std::move(weights)));
}

int64_t Setup::epoch_steps() const {
  return ceil_div(std::ssize(data_.training_cases()), config_.data.batch * config_.train.accumulate);
}

nn::Model Setup::model_without_weights() const {
  const Config& c = config();
  return {c.model, c.loss.kind, c.data.patch, data_.channels(), data_.labels(), data_.preprocessing()};
}

nn::Model Setup::model() {
  nn::Model whole = model_without_weights();
  whole.weights = stepper_.weights();
  return whole;
}

std::vector<std::string> Setup::case_names(int64_t step) const {
  std::set<std::string> names;
  const int64_t passes = config_.train.accumulate;
  for (int64_t pass = (step - 1) * passes; pass < step * passes; ++pass) {
    for (const std::string& name : sampler_.case_names(pass)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace shardseg::training
