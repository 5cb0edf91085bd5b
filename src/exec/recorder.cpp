#include "exec/recorder.h"

#include <set>
#include <utility>

#include "core/fail.h"
#include "exec/command.h"

namespace shardseg::exec {
namespace {

Stream stream_of(Activity activity) {
  if (activity == Activity::halo) return Stream::halo;
  return activity == Activity::gradient ? Stream::gradient : Stream::compute;
}

}  // namespace

struct Recorder::State {
  std::vector<Lifetime> lifetimes;  // The arena's moments are these requests.
  Recording recording;
};

Recorder::Recorder(ConvolutionCache& convolutions, const dist::ProcessGrid& grid, Target* target)
    : convolutions_(convolutions), grid_(grid), target_(target), state_(std::make_shared<State>()) {}

const std::vector<Lifetime>& Recorder::lifetimes() const { return state_->lifetimes; }

Recording Recorder::finish() {
  if (target_ != nullptr && state_->lifetimes != target_->planned)
    fail("A program changed after it was planned: it keeps other buffers, or keeps them for other spans.");
  return std::exchange(state_->recording, {});
}

std::byte* Recorder::make_up_buffer(size_t bytes, bool constant) {
  std::vector<Buffer>& buffers = state_->recording.buffers;
  const uintptr_t address =
      buffers.empty() ? kFirstMadeUpBuffer
                      : ((buffers.back().address + buffers.back().bytes) / kMadeUpGap + 2) * kMadeUpGap;
  buffers.push_back({address, bytes, constant});
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Memory Recorder::scratch(size_t bytes) {
  const size_t index = state_->lifetimes.size();
  if (target_ != nullptr && (index >= target_->planned.size() || bytes != target_->planned[index].bytes)) {
    fail("A program changed after it was planned: in '{}' it asks for {} bytes that the plan does not have.",
         scope_, bytes);
  }
  state_->lifetimes.push_back({bytes, index, UINT32_MAX});
  const size_t buffer = state_->recording.buffers.size();
  return {target_ != nullptr ? target_->arena + target_->layout.offsets[index] : make_up_buffer(bytes, false),
          [state = state_, index, buffer](std::byte*) {
            state->lifetimes[index].end = state->lifetimes.size();
            Recording& recording = state->recording;
            if (buffer < recording.buffers.size())
              recording.buffers[buffer].released = recording.commands.size();
          }};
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
  if (target_ == nullptr) return make_up_buffer(bytes, true);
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

template <class Work>
Event Recorder::add(Work work, Activity activity) {
  const Stream stream = std::is_same_v<Work, Join> ? Stream::compute : stream_of(activity);
  const int fork = stream == Stream::compute ? -1 : forks_++;
  state_->recording.commands.push_back({std::move(work), activity, scope_, stream, fork});
  return {fork};
}

void Recorder::launch(const Kernel& kernel) {
  const auto has_effect = []<class Op>(const Op& op) {
    return (kernels::Reduction<Op> ? op.domain.samples * op.domain.channels : op.domain.elements()) > 0;
  };
  if (std::visit(has_effect, kernel.op)) add(kernel);
}

void Recorder::launch_together(std::vector<kernels::Transfer> parts) {
  std::erase_if(parts, [](const kernels::Transfer& part) { return part.domain.elements() == 0; });
  if (parts.size() == 1) launch(parts[0]);
  if (parts.size() <= 1) return;
  launch(kernels::TransferList::of(std::move(parts), [this](const auto& rows) { return constant(rows); }));
}

void Recorder::zero(const Tensor& tensor) {
  const auto all = kernels::Domain::flat(tensor.elements());
  launch(kernels::Fill{all, flat_view(tensor.data, tensor.type, all)});
}

void Recorder::zero(float* values, int64_t count) {
  zero({values, DType::fp32, 1, Box::of_size({1, 1, 1}), count});
}

void Recorder::copy(void* to, const void* from, size_t bytes) {
  if (bytes > 0 && to != from) add(Copy{to, from, bytes});
}

void Recorder::pack(Convolution& convolution, const float* weights, void* packed) {
  add(PackWeights{&convolution, weights, convolutions_.shape_of(convolution).weight_elements(), packed});
}

void Recorder::convolve(const ConvShape& shape, ConvDirection direction, const ConvOperands& operands) {
  add(Convolve{&convolutions_.get(shape, direction), shape, direction, operands});
}

Event Recorder::all_reduce(dist::Team team, float* values, size_t count, Activity activity) {
  return size(team) == 1 ? Event() : add(AllReduce{team, size(team), values, count}, activity);
}

Event Recorder::reduce_scatter(dist::Team team, float* values, size_t count, Activity activity) {
  return size(team) == 1 ? Event() : add(AllReduce{team, size(team), values, count, true}, activity);
}

Event Recorder::all_gather(dist::Team team, const void* mine, void* all, size_t bytes, Activity activity) {
  if (size(team) > 1) return add(AllGather{team, size(team), mine, all, bytes}, activity);
  copy(all, mine, bytes);
  return {};
}

Event Recorder::exchange(std::vector<Message> sends, std::vector<Message> receives, dist::Team team,
                         Activity activity) {
  if (sends.empty() && receives.empty()) return {};
  return add(Exchange{std::move(sends), std::move(receives), team}, activity);
}

void Recorder::join(Event done, Activity activity) {
  if (done.id >= 0) add(Join{done.id}, activity);
}

}  // namespace shardseg::exec
