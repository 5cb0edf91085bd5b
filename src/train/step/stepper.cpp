#include "train/step/stepper.h"

#include <cmath>
#include <set>

#include "core/fail.h"
#include "exec/rehearsal.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/file/parameters.h"
#include "train/step/memory_check.h"
#include "train/step/optimizer.h"
#include "train/step/parameter_traffic.h"

namespace shardseg::training {

Stepper::Stepper(Runtime& runtime, StepSpec spec, BatchSource source)
    : runtime_(runtime),
      device_(*runtime.device),
      spec_(std::move(spec)),
      teams_(*runtime.communicator, spec_.grid),
      convolutions_(device_),
      buffers_(spec_, exec::planning_address()) {
  size_t available = device_.info().memory_bytes;
  const bool on_gpu = spec_.config.hardware.device == DeviceKind::cuda;
  // A GPU tries its convolutions out while planning, so a hopeless step is turned down before that.
  if (on_gpu) {
    const int64_t channels = spec_.network.layers[0].channels;
    require_memory(spec_, estimate_step(spec_.config, channels, spec_.labels, spec_.grid.ranks()), available);
  }
  plans_ = plan_passes(spec_, buffers_, convolutions_);
  estimate_ = estimate_step(spec_, plans_);
  if (on_gpu && spec_.grid.ranks() > 1) {
    const int64_t passes = spec_.config.train.accumulate;
    for (const PassRole role : std::set{PassRole::of(0, passes), PassRole::of(passes - 1, passes)})
      exec::rehearse_transfers(plans_.at(role), device_, teams_);
    available = device_.info().memory_bytes;
  }
  require_memory(spec_, estimate_, available);
  block_ = device_.allocate(StepBuffers::bytes(spec_));
  buffers_ = {spec_, block_.get()};
  pinned_inputs_ =
      device_.allocate_pinned(spec_.config.train.steps_per_execution * sizeof(kernels::StepInput));
  feeder_.emplace(device_, spec_.batch.bytes,
                  ReadAhead::for_device(spec_.config.hardware.device, spec_.batch.bytes), std::move(source));
}

Stepper::~Stepper() {
  if (std::uncaught_exceptions() == 0) device_.synchronize();
}

void Stepper::reset(const nn::Weights& weights) {
  nn::write_flat(device_, spec_.network, weights, buffers_.parameters);
  const auto clear = [&](exec::Recorder& recorder) {
    for (float* moment : buffers_.moments) recorder.zero(moment, spec_.buckets.state_size());
    recorder.launch_together({rounding(spec_, buffers_, {0, spec_.network.running_offset})});
  };
  exec::Program program({convolutions_, spec_.grid, clear}, device_, teams_, nullptr);
  program.run();
  const kernels::StepState state = initial_state(spec_);
  device_.upload(buffers_.state, &state, sizeof(state));
  steps_done_ = 0;
}

void Stepper::restore(const Snapshot& snapshot) {
  reset(snapshot.weights);
  for (size_t i = 0; i < snapshot.moments.size(); ++i) {
    nn::write_flat(device_, spec_.network, snapshot.moments[i], buffers_.gradients, true);
    move_state(buffers_.moments.at(i), false);
  }
  kernels::StepState state = snapshot.state;
  if (spec_.type() != DType::fp16) state.loss_scale = 1;
  device_.upload(buffers_.state, &state, sizeof(state));
  steps_done_ = state.step;
}

void Stepper::move_state(float* moment, bool out) {
  for (const Span& span : spec_.buckets.updated()) {
    float* spread = buffers_.gradients + span.first;
    device_.copy(out ? spread : moment, out ? moment : spread, span.count * sizeof(float),
                 CopyKind::on_device, Stream::compute);
    moment += span.count;
  }
}

const float* Stepper::completed(float* array) {
  const Buckets& buckets = spec_.buckets;
  for (const Span& bucket : buckets.are_shared() ? buckets.all : std::vector<Span>()) {
    const Span share = buckets.share_of(bucket);
    teams_[dist::Team::gradients].all_gather(array + share.first, array + bucket.first,
                                             share.count * sizeof(float), Stream::compute);
  }
  return array;
}

const float* Stepper::whole_state(float* moment) {
  if (!spec_.buckets.are_shared()) return moment;
  move_state(moment, true);
  return completed(buffers_.gradients);
}

void Stepper::join_capture() {
  if (!spec_.buckets.are_shared()) return;
  completed(buffers_.parameters);
  for (float* moment : buffers_.moments) whole_state(moment);
  device_.synchronize();
}

std::function<Snapshot()> Stepper::capture(bool mid_step) {
  if (mid_step && spec_.config.hardware.device == DeviceKind::cuda)
    fail("A GPU cannot be read within a step.");
  const nn::Network& network = spec_.network;
  const std::shared_ptr<Device> host = kernels::make_cpu_device();
  Device& reader = mid_step ? *host : device_;
  std::vector<Memory> arrays;
  const auto fetch = [&](const float* array, int64_t count) {
    reader.download(arrays.emplace_back(host->allocate(count * sizeof(float))).get(), array,
                    count * sizeof(float));
  };
  fetch(completed(buffers_.parameters), network.size);
  for (float* moment : buffers_.moments) fetch(whole_state(moment), network.learned_size);
  kernels::StepState state;
  reader.download(&state, buffers_.state, sizeof(state));

  return [&network, host, state, arrays = std::move(arrays)]() mutable {
    const auto convert = [&](size_t index) {
      const Memory array = std::move(arrays[index]);  // Freed at once, so that the host holds little twice.
      return nn::read_flat(*host, network, reinterpret_cast<const float*>(array.get()), index > 0);
    };
    Snapshot taken{convert(0), {}, state};
    for (size_t index = 1; index < arrays.size(); ++index) taken.moments.push_back(convert(index));
    return taken;
  };
}

nn::Weights Stepper::weights() {
  return nn::read_flat(device_, spec_.network, completed(buffers_.parameters));
}

nn::Weights Stepper::gradients() {
  return nn::read_flat(device_, spec_.network, completed(buffers_.gradients), true);
}

bool Stepper::enqueue_step(int64_t slot, const kernels::StepInput& input,
                           const std::function<void(exec::Program&)>& run,
                           const std::function<bool()>& give_up) {
  if (programs_.empty()) {
    const Memory arena = device_.allocate(estimate_.activation_bytes);
    for (const auto& [role, plan] : plans_) programs_.try_emplace(role, plan, device_, teams_, arena);
  }
  kernels::StepInput* pinned = reinterpret_cast<kernels::StepInput*>(pinned_inputs_.get()) + slot;
  *pinned = input;
  device_.copy(buffers_.input, pinned, sizeof(kernels::StepInput), CopyKind::to_device, Stream::compute);
  const int64_t passes = spec_.config.train.accumulate;
  for (int64_t pass = 0; pass < passes; ++pass) {
    // Only the last pass changes what lasts, and the next step's first clears the rest.
    if (slot + pass > 0 && give_up && give_up()) return false;
    feeder_->deliver(steps_done_ * passes + pass, buffers_.batch);
    run(programs_.at(PassRole::of(pass, passes)));
    feeder_->upload(steps_done_ * passes + pass + 1);
  }
  ++steps_done_;
  return true;
}

std::vector<kernels::StepRecord> Stepper::run(const std::vector<kernels::StepInput>& inputs,
                                              const std::function<bool()>& give_up) {
  std::vector<kernels::StepRecord> ring(spec_.config.train.steps_per_execution);
  if (inputs.size() > ring.size()) fail("An execution holds {} steps at most.", ring.size());
  const int64_t first = steps_done_;
  const auto replay = [](exec::Program& program) { program.run(); };
  for (const kernels::StepInput& input : inputs) {
    if (!enqueue_step(steps_done_ - first, input, replay, give_up)) break;
  }
  device_.download(ring.data(), buffers_.records, ring.size() * sizeof(kernels::StepRecord));
  std::rotate(ring.begin(), ring.begin() + first % std::ssize(ring), ring.end());
  ring.resize(steps_done_ - first);
  return ring;
}

std::vector<exec::CommandTime> Stepper::profile(const kernels::StepInput& input) {
  std::vector<exec::CommandTime> times;
  enqueue_step(0, input, [&](exec::Program& program) {
    for (const exec::CommandTime& time : program.profile()) times.push_back(time);
  });
  device_.synchronize();
  return times;
}

std::string Stepper::first_non_finite() {
  release_arena();
  const nn::Network& network = spec_.network;
  std::vector<float> checks(network.layers.size());
  const Memory on_device = device_.allocate(checks.size() * sizeof(float));
  const exec::ProgramPlan plan(convolutions_, spec_.grid, [&](exec::Recorder& recorder) {
    record_layer_checks(recorder, spec_, buffers_, reinterpret_cast<float*>(on_device.get()));
  });
  exec::Program program(plan, device_, teams_, device_.allocate(plan.cost().arena_bytes));
  program.run();
  device_.download(checks.data(), on_device.get(), checks.size() * sizeof(float));

  const auto is_bad = [](float value) { return !std::isfinite(value); };
  const auto firsts =
      runtime_.world.all_gather_value(std::find_if(checks.begin(), checks.end(), is_bad) - checks.begin());
  const auto first = *std::min_element(firsts.begin(), firsts.end());
  if (first == 0) return "the image";
  if (first < std::ssize(checks)) return "the output of " + network.layers[first].name;
  const nn::Weights all = gradients();
  for (auto parameter = network.parameters.rbegin(); parameter != network.parameters.rend(); ++parameter) {
    if (parameter->role != nn::Parameter::Role::learned) continue;
    const std::vector<float>& values = all.at(parameter->name).values;
    if (std::any_of(values.begin(), values.end(), is_bad)) return "the gradient of " + parameter->name;
  }
  return "the loss or the gradient's norm";
}

void Stepper::release_arena() {
  device_.synchronize();
  programs_.clear();
}

}  // namespace shardseg::training
