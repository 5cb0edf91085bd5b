#include "exec/recorder.h"

#include <set>

#include "core/fail.h"
#include "kernels/kernel.h"
#include "kernels/traffic.h"

namespace shardseg::exec {
namespace {

Stream stream_of(Activity activity) {
  if (activity == Activity::halo) return Stream::halo;
  return activity == Activity::gradient ? Stream::gradient : Stream::compute;
}

}  // namespace

Recorder::Recorder(ConvolutionCache& convolutions, const dist::ProcessGrid& grid, Target* target)
    : convolutions_(convolutions), grid_(grid), target_(target) {}

Memory Recorder::scratch(size_t bytes) {
  const size_t index = state_->lifetimes.size();
  state_->lifetimes.push_back({bytes, state_->clock++, UINT32_MAX});
  if (target_ != nullptr && index >= target_->layout.offsets.size())
    fail("A program changed after it was planned.");
  return {target_ != nullptr ? target_->arena + target_->layout.offsets[index] : planning_address(),
          [state = state_, index](std::byte*) { state->lifetimes[index].end = state->clock; }};
}

std::shared_ptr<float> Recorder::floats(int64_t count) {
  return std::reinterpret_pointer_cast<float>(scratch(count * sizeof(float)));
}

OwnedTensor Recorder::tensor(DType type, int64_t samples, const Box& box, int64_t channels) {
  OwnedTensor result{{nullptr, type, samples, box, channels}};
  result.memory = scratch(result.bytes());
  result.data = result.memory.get();
  return result;
}

const void* Recorder::constant(const void* values, size_t bytes) {
  if (target_ == nullptr) return planning_address();
  Memory& memory = target_->constants[std::string(static_cast<const char*>(values), bytes)];
  if (!memory) {
    memory = target_->device.allocate(bytes);
    target_->device.upload(memory.get(), values, bytes);
  }
  return memory.get();
}

void Recorder::scope(const std::string& name) {
  static std::set<std::string> names;  // Profilers keep the pointers.
  scope_ = names.insert(name).first->c_str();
}

void Recorder::add(Activity activity, const char* name, std::function<void()> enqueue) {
  target_->commands.push_back({std::move(enqueue), activity, scope_, name});
}

void Recorder::launch(const Kernel& kernel) {
  const auto name_if_needed = []<class Op>(const Op& op) -> const char* {
    return kernels::Reduction<Op> || op.domain.elements() > 0 ? Op::kName : nullptr;
  };
  const char* name = std::visit(name_if_needed, kernel.op);
  if (name == nullptr) return;
  cost_.moved_bytes += kernels::moved_bytes(kernel);
  ++cost_.launches;
  if (target_ == nullptr) return;
  add(Activity::compute, name,
      [&device = target_->device, kernel] { device.launch(kernel, Stream::compute); });
}

void Recorder::zero(const Tensor& tensor) {
  const kernels::Domain all = kernels::Domain::flat(tensor.elements());
  launch(kernels::Fill{all, kernels::flat_view(tensor.data, tensor.type, all)});
}

void Recorder::zero(float* values, int64_t count) {
  zero({values, DType::fp32, 1, Box::of_size({1, 1, 1}), count});
}

void Recorder::copy(void* to, const void* from, size_t bytes) {
  if (target_ == nullptr || bytes == 0) return;
  add(Activity::compute, "copy",
      [=, &device = target_->device] { device.copy(to, from, bytes, CopyKind::on_device, Stream::compute); });
}

void Recorder::pack(Convolution& convolution, const float* weights, void* packed) {
  ++cost_.launches;
  if (target_ == nullptr) return;
  add(Activity::compute, "pack weights",
      [=, &convolution] { convolution.pack(weights, packed, Stream::compute); });
}

void Recorder::convolve(const ConvShape& shape, ConvDirection direction, const ConvOperands& operands) {
  constexpr std::array kNames{"convolution", "data gradient", "weight gradient"};
  Convolution& convolution = convolutions_.get(shape, direction);
  cost_.moved_bytes += static_cast<double>(
      (shape.input_elements() + shape.output_elements() + shape.weight_elements()) * size_of(shape.type));
  cost_.products += static_cast<double>(shape.samples * product(shape.output)) *
                    static_cast<double>(shape.weight_elements());
  ++cost_.launches;
  if (target_ == nullptr) return;
  add(Activity::compute, kNames[static_cast<int>(direction)],
      [=, &convolution] { convolution.run(operands, Stream::compute); });
}

Event Recorder::communicate(dist::Team team, Activity activity, const char* name, size_t bytes,
                            std::function<void(Communicator&, Stream)> call) {
  ++cost_.messages;
  cost_.sent[static_cast<int>(activity)] += bytes;
  if (target_ == nullptr) return {};
  Device& device = target_->device;
  Communicator& communicator = target_->teams[team];
  const Stream stream = stream_of(activity);
  if (stream == Stream::compute) {
    add(activity, name, [call = std::move(call), &communicator] { call(communicator, Stream::compute); });
    return {};
  }
  const Event ready = device.create_event();
  const Event done = device.create_event();
  add(activity, name, [=, call = std::move(call), &communicator, &device] {
    device.record(ready, Stream::compute);
    device.wait(stream, ready);
    call(communicator, stream);
    device.record(done, stream);
  });
  return done;
}

Event Recorder::all_reduce(dist::Team team, float* values, size_t count, Activity activity) {
  const size_t ranks = size(team);
  if (ranks == 1) return {};
  return communicate(team, activity, "all-reduce", 2 * count * sizeof(float) * (ranks - 1) / ranks,
                     [=](Communicator& to, Stream stream) { to.all_reduce(values, count, stream); });
}

Event Recorder::all_gather(dist::Team team, const void* mine, void* all, size_t bytes, Activity activity) {
  if (size(team) == 1) {
    copy(all, mine, bytes);
    return {};
  }
  return communicate(team, activity, "all-gather", bytes * (size(team) - 1),
                     [=](Communicator& to, Stream stream) { to.all_gather(mine, all, bytes, stream); });
}

Event Recorder::exchange(std::vector<Message> sends, std::vector<Message> receives) {
  if (sends.empty() && receives.empty()) return {};
  size_t bytes = 0;
  for (const Message& message : sends) bytes += message.bytes;
  return communicate(dist::Team::shards, Activity::halo, "exchange", bytes,
                     [sends = std::move(sends), receives = std::move(receives)](
                         Communicator& to, Stream stream) { to.exchange(sends, receives, stream); });
}

void Recorder::join(Event done, Activity activity) {
  if (done.id < 0) return;
  add(activity, "wait", [done, &device = target_->device] { device.wait(Stream::compute, done); });
}

}  // namespace shardseg::exec
