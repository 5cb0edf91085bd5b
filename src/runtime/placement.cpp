#include "runtime/placement.h"

#include <algorithm>

#include "core/fail.h"

namespace shardseg::runtime {
namespace {

bool on_any_rank(const Group& world, bool here) {
  const std::vector<int> all = world.all_gather_value<int>(here ? 1 : 0);
  return std::count(all.begin(), all.end(), 1) > 0;
}

}  // namespace

Placement place_rank(DeviceKind wanted, const Group& world, const Group& node) {
  if (wanted == DeviceKind::cpu) return {};
  Placement placement{kernels::survey_gpus()};
  const std::vector<std::string> problems = world.all_gather(placement.survey.problem);
  const auto lacking =
      std::find_if(problems.begin(), problems.end(), [](auto& text) { return !text.empty(); });
  if (lacking != problems.end()) {
    if (on_any_rank(world, placement.survey.problem.empty())) {
      refuse("Some ranks have a GPU, but rank {} has none. {} To use no GPU at all, set device to cpu.",
             lacking - problems.begin(), *lacking);
    }
    if (wanted == DeviceKind::cuda) {
      refuse("device is cuda, but there is no usable GPU. {} Or set device to cpu.", *lacking);
    }
    return placement;
  }

  const std::vector<kernels::GpuInfo>& gpus = placement.survey.gpus;
  const kernels::GpuInfo& gpu = placement.gpu.emplace(gpus[node.rank() % gpus.size()]);
  const std::vector<std::string> taken = node.all_gather(gpu.bus_id);
  placement.sharers = static_cast<int>(std::count(taken.begin(), taken.end(), gpu.bus_id));
  placement.any_gpu_shared = on_any_rank(world, placement.sharers > 1);
  placement.all_have_bf16 = !on_any_rank(world, !kernels::has_bf16(gpu));
  return placement;
}

}  // namespace shardseg::runtime
