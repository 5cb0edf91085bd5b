#include "tests/gpu/suites/subject.h"

#include <cstdlib>

#include "core/fail.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/gpus.h"
#include "kernels/kernel.h"
#include "tests/support/deferred_device.h"
#include "tests/support/environment.h"

namespace shardseg::test {

std::string subject_kind() {
  const char* kind = std::getenv("SHARDSEG_TEST_DEVICE");
  return kind != nullptr ? kind : "deferred";
}

std::unique_ptr<Device> open_subject(const CudaConfig& config) {
  static uint64_t order = 0;
  if (subject_kind() == "cpu") return kernels::make_cpu_device();
  if (subject_kind() == "deferred") return make_deferred_device(kernels::make_cpu_device(), {order++ % 4});
  const kernels::GpuSurvey survey = kernels::survey_gpus();
  if (!survey.problem.empty()) fail("{}", survey.problem);
  return kernels::open_gpu(survey.gpus[world().rank() % survey.gpus.size()], config);
}

std::vector<DType> subject_types() {
  if (subject_kind() == "cuda" && !kernels::has_bf16(kernels::survey_gpus().gpus.at(0)))
    return {DType::fp32, DType::fp16};
  return {DType::fp32, DType::fp16, DType::bf16};
}

Floats::Floats(Device& device, const std::vector<float>& values)
    : device_(device), count_(values.size()), memory_(device.allocate(bytes())) {
  device.upload(data(), values.data(), bytes());
}

std::vector<float> Floats::read() const {
  std::vector<float> values(count_);
  device_.download(values.data(), data(), bytes());
  return values;
}

void add(Device& device, const Floats& from, const Floats& to, Stream stream) {
  const kernels::Domain all = kernels::Domain::flat(static_cast<int64_t>(to.count()));
  const View source = kernels::flat_view(from.data(), DType::fp32, all);
  device.launch(kernels::Transfer{all, source, kernels::flat_view(to.data(), DType::fp32, all), {}, true},
                stream);
}

}  // namespace shardseg::test
