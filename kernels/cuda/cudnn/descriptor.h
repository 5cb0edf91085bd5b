#pragma once

#include <memory>
#include <vector>

#include "kernels/cuda/cudnn/api.h"

namespace shardseg::kernels::cudnn {

/// A shared handle on a backend descriptor, which keeps alive those that it refers to.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);
  cudnnBackendDescriptor_t get() const { return state_->handle; }

  template <class T>
  Descriptor& set(Name name, Type type, const std::vector<T>& values) {
    return set_values(name, type, static_cast<int64_t>(values.size()), values.data());
  }
  template <class T>
  Descriptor& set(Name name, Type type, const T& value) {
    return set_values(name, type, 1, &value);
  }
  Descriptor& set(Name name, const std::vector<int64_t>& values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Descriptor& refer(Name name, const Descriptor& other);

  cudnnStatus_t try_finalize() { return api().cudnnBackendFinalize(get()); }
  Descriptor& finalize(const char* doing);

  /// At most `room` values.
  template <class T>
  std::vector<T> values(Name name, Type type, int64_t room) const {
    std::vector<T> result(room);
    result.resize(get_values(name, type, room, result.data()));
    return result;
  }
  int64_t integer(Name name) const { return values<int64_t>(name, CUDNN_TYPE_INT64, 1).at(0); }
  std::vector<Descriptor> descriptors(Name name, cudnnBackendDescriptorType_t type, int64_t room) const;
  int64_t count_descriptors(Name name) const;

 private:
  struct State {
    ~State();
    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<std::shared_ptr<State>> needs;
  };

  Descriptor& set_values(Name name, Type type, int64_t count, const void* values);
  int64_t get_values(Name name, Type type, int64_t room, void* values) const;

  std::shared_ptr<State> state_;
};

}  // namespace shardseg::kernels::cudnn
