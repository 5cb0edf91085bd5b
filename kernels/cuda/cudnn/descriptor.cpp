#include "kernels/cuda/cudnn/descriptor.h"

#include <algorithm>

namespace shardseg::kernels::cudnn {

Descriptor::State::~State() {
  if (handle != nullptr) api().cudnnBackendDestroyDescriptor(handle);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  check(api().cudnnBackendCreateDescriptor(type, &state_->handle), "creating a descriptor");
}

Descriptor& Descriptor::set_values(Name name, Type type, int64_t count, const void* values) {
  check(api().cudnnBackendSetAttribute(get(), name, type, count, values), "setting an attribute");
  return *this;
}

Descriptor& Descriptor::refer(Name name, const Descriptor& other) {
  state_->needs.push_back(other.state_);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
}

Descriptor& Descriptor::finalize(const char* doing) {
  check(try_finalize(), doing);
  return *this;
}

int64_t Descriptor::get_values(Name name, Type type, int64_t room, void* values) const {
  int64_t count = 0;
  check(api().cudnnBackendGetAttribute(get(), name, type, room, &count, values), "reading an attribute");
  return values == nullptr ? count : std::min(count, room);
}

int64_t Descriptor::count_descriptors(Name name) const {
  return get_values(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
}

std::vector<Descriptor> Descriptor::descriptors(Name name, cudnnBackendDescriptorType_t type,
                                                int64_t room) const {
  if (room == 0) return {};
  // cuDNN fills in descriptors that the caller has made.
  std::vector<Descriptor> result;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < room; ++i) {
    result.emplace_back(type).state_->needs.push_back(state_);
    handles.push_back(result.back().get());
  }
  result.erase(result.begin() + get_values(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, handles.data()),
               result.end());
  return result;
}

}  // namespace shardseg::kernels::cudnn
