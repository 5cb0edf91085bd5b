// The real cuDNN does all the planning, for a profile in place of a handle. Its attributes are noted on the
// way in, and executing a plan runs a naive convolution on them.

#include <dlfcn.h>

#include <bit>
#include <cstring>

#include "kernels/cuda/cudnn/descriptor.h"
#include "tests/gpu/simulated/described_convolution.h"
#include "tests/gpu/simulated/machine.h"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace shardseg::simulated {
namespace {

using Handle = cudnnBackendDescriptor_t;
using Name = cudnnBackendAttributeName_t;
using Type = cudnnBackendAttributeType_t;

struct Notes {
  cudnnBackendDescriptorType_t type;
  std::map<int, std::vector<int64_t>> values;
  std::map<int, std::shared_ptr<Notes>> links;
  std::optional<bool> wrong;  // Of a plan, once it has run.

  const Notes& operator[](int name) const { return *links.at(name); }
  int64_t value(int name) const { return values.at(name).at(0); }
  float number(int name) const { return std::bit_cast<float>(static_cast<int32_t>(value(name))); }
};

kernels::cudnn::Api real;
auto& notes = *new std::map<Handle, std::shared_ptr<Notes>>;

cudnnStatus_t attach_profile(Handle descriptor, Name name) {
  static auto& profiles = *new std::map<std::string, kernels::cudnn::Descriptor>;
  if (!profiles.contains(settings().profile)) {
    const std::string json = profile_json();
    kernels::cudnn::Descriptor profile(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    profile.set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                std::vector(json.begin(), json.end()));
    profiles.emplace(settings().profile, profile.finalize("reading a profile"));
  }
  const Handle profile = profiles.at(settings().profile).get();
  return real.cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &profile);
}

cudnnStatus_t create(cudnnBackendDescriptorType_t type, Handle* descriptor) {
  if (const cudnnStatus_t status = real.cudnnBackendCreateDescriptor(type, descriptor)) return status;
  notes[*descriptor] = std::make_shared<Notes>(Notes{type});
  if (type != CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) return CUDNN_STATUS_SUCCESS;
  return attach_profile(*descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
}

cudnnStatus_t destroy(Handle descriptor) {
  notes.erase(descriptor);
  return real.cudnnBackendDestroyDescriptor(descriptor);
}

cudnnStatus_t set(Handle descriptor, Name name, Type type, int64_t count, const void* values) {
  if (name == CUDNN_ATTR_DEVICEPROP_DEVICE_ID) {  // The profile stands for the GPU of that number.
    const std::string json = profile_json();
    return real.cudnnBackendSetAttribute(descriptor, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                         CUDNN_TYPE_CHAR, std::ssize(json), json.data());
  }
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (type == CUDNN_TYPE_HANDLE) return attach_profile(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  Notes& mine = *notes.at(descriptor);
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    mine.links[name] = notes.at(*static_cast<const Handle*>(values));
  } else if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR) {
    mine.values[name].resize(count);
    std::memcpy(mine.values[name].data(), values, count * sizeof(int64_t));
  } else {
    int32_t word = 0;
    std::memcpy(&word, values, sizeof(word));
    mine.values[name] = {word};
  }
  return real.cudnnBackendSetAttribute(descriptor, name, type, count, values);
}

cudnnStatus_t get(Handle descriptor, Name name, Type type, int64_t room, int64_t* count, void* values) {
  for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < room; ++i) {
    notes.at(static_cast<Handle*>(values)[i])->links = notes.at(descriptor)->links;
  }
  return real.cudnnBackendGetAttribute(descriptor, name, type, room, count, values);
}

/// Without data if the variant pack lacks it, or gives memory that is misaligned or too short.
DescribedTensor describe(const Notes& tensor, const Notes& pack) {
  DescribedTensor result{static_cast<cudnnDataType_t>(tensor.value(CUDNN_ATTR_TENSOR_DATA_TYPE)),
                         tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS),
                         tensor.values.at(CUDNN_ATTR_TENSOR_STRIDES)};
  const std::vector<int64_t>& ids = pack.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  for (size_t i = 0; i < ids.size(); ++i) {
    const int64_t address = pack.values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(i);
    if (ids[i] == tensor.value(CUDNN_ATTR_TENSOR_UNIQUE_ID) &&
        address % tensor.value(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) == 0 &&
        simulator().memory().holds(reinterpret_cast<void*>(address), result.span_bytes())) {
      result.data = reinterpret_cast<void*>(address);
    }
  }
  return result;
}

DescribedConvolution describe_operation(const Notes& op, const Notes& pack) {
  // Each direction's attributes are numbered in the order alpha, beta, convolution, w, x, y.
  ConvDirection direction = ConvDirection::forward;
  int first = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA;
  if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    direction = ConvDirection::data_gradient;
    first = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA;
  } else if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
    direction = ConvDirection::weight_gradient;
    first = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA;
  }
  const Notes& convolution = op[first + 2];
  return {direction,
          describe(op[first + 4], pack),
          describe(op[first + 3], pack),
          describe(op[first + 5], pack),
          convolution.values.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
          convolution.values.at(CUDNN_ATTR_CONVOLUTION_DILATIONS),
          convolution.values.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
          convolution.value(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION,
          op.number(first),
          op.number(first + 1)};
}

cudnnStatus_t execute(cudnnHandle_t handle, Handle plan, Handle variant_pack) {
  Notes& mine = *notes.at(plan);
  const Notes& pack = *notes.at(variant_pack);
  const Notes& graph = mine[CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG][CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH];
  DescribedConvolution call = describe_operation(graph[CUDNN_ATTR_OPERATIONGRAPH_OPS], pack);
  void* workspace = reinterpret_cast<void*>(pack.value(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  int64_t bytes = 0;
  real.cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr,
                                &bytes);
  if (!call.x.data || !call.w.data || !call.y.data ||
      (bytes > 0 && !simulator().memory().holds(workspace, bytes))) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  if (!mine.wrong) mine.wrong = settings().wrong_engines > 0 && settings().wrong_engines-- > 0;
  if (*mine.wrong) call.alpha *= 0.95F;
  const auto work = [=] {
    if (bytes > 0) std::memset(workspace, 0xff, bytes);
    run_naively(call);
  };
  return enqueue(handle->stream, test::at_once(work)) ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
}

[[maybe_unused]] const bool installed = [] {
  // cuDNN would load and unload this for every query, which is most of what a query costs.
  dlopen(("libnvrtc.so." + std::to_string(CUDART_VERSION / 1000)).c_str(), RTLD_LAZY);
  kernels::cudnn::Api& api = kernels::cudnn::api();
  real = api;
  api.cudnnCreate = [](cudnnHandle_t* handle) { return *handle = new cudnnContext, CUDNN_STATUS_SUCCESS; };
  api.cudnnDestroy = [](cudnnHandle_t handle) { return delete handle, CUDNN_STATUS_SUCCESS; };
  api.cudnnSetStream = [](cudnnHandle_t handle, cudaStream_t to) {
    return handle->stream = to, CUDNN_STATUS_SUCCESS;
  };
  api.cudnnBackendCreateDescriptor = create;
  api.cudnnBackendDestroyDescriptor = destroy;
  api.cudnnBackendSetAttribute = set;
  api.cudnnBackendGetAttribute = get;
  api.cudnnBackendExecute = execute;
  return true;
}();

}  // namespace
}  // namespace shardseg::simulated
