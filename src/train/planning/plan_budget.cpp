#include "train/planning/plan_budget.h"

#include "kernels/cpu/instruction_set.h"

namespace shardseg::training {
namespace {

struct Rung {
  int64_t side;        // Of a cube with the patch's voxels.
  int64_t plane_side;  // Of a patch that is one slice. 0 where there is time to see across slices.
  double batch_voxels;
  int64_t first_width;
};

constexpr std::array<Rung, 8> kRungs{{{32, 96, 40e3, 16},
                                      {40, 128, 66e3, 16},
                                      {48, 128, 132e3, 16},
                                      {64, 144, 170e3, 16},
                                      {80, 192, 300e3, 16},
                                      {96, 0, 900e3, 16},
                                      {96, 0, 900e3, 32},
                                      {128, 0, 2e6, 32}}};
constexpr size_t kUsualCpuRung = 3;

PlanBudget with_length(PlanBudget budget, const PlanTarget& target) {
  const bool on_gpu = target.device == DeviceKind::cuda;
  budget.passes = on_gpu ? 2000 : 150;
  budget.fewest_steps = on_gpu ? 10000 : 1000;
  budget.most_steps = on_gpu ? 250000 : 10000;
  return budget;
}

PlanBudget budget_of(const Rung& rung, const PlanTarget& target) {
  const bool narrow = rung.first_width < 32;
  return with_length({.shape = {.patch_voxels = static_cast<double>(rung.side * rung.side * rung.side),
                                .plane_voxels = static_cast<double>(rung.plane_side * rung.plane_side),
                                .first_width = rung.first_width,
                                .widest = narrow ? 128 : 320,
                                .levels = narrow ? 5U : 6U},
                      .batch_voxels = rung.batch_voxels,
                      .brief = true},
                     target);
}

/// nnU-Net's 128^3 for each GPU, and up to 192^3 for a large one. Its ResEnc sizes are for 9, 24 and 40 GB.
PlanBudget full_budget(Preset preset, const PlanTarget& target) {
  constexpr std::array kPresetPatches{0.0, 1.0, 3.375, 5.625};
  const double gibibytes = static_cast<double>(target.memory_bytes) / (1 << 30);
  const double patches = preset != Preset::none ? kPresetPatches.at(static_cast<size_t>(preset))
                                                : std::clamp(gibibytes / 16, 1.0, 3.375) * target.ranks;
  const double voxels = 128.0 * 128 * 128 * patches;
  return with_length({.shape = {.patch_voxels = voxels, .first_width = 32, .widest = 320, .levels = 7},
                      .batch_voxels = 2 * voxels},
                     target);
}

}  // namespace

double usual_pace(const DeviceConfig& hardware, int threads) {
  using kernels::cpu::Isa;
  if (hardware.device == DeviceKind::cuda) return hardware.precision == DType::fp32 ? kGpuPace / 4 : kGpuPace;
  const Isa isa = kernels::cpu::best_isa();
  const bool halves = kernels::cpu::has_bf16() && hardware.precision.value_or(DType::bf16) == DType::bf16;
  return threads * (isa == Isa::avx512 ? (halves ? 14e10 : 10e10) : (isa == Isa::avx2 ? 8e10 : 2e10));
}

double steps_within(double minutes, const exec::ProgramCost& step, const PlanTarget& target) {
  return 60 * minutes * target.pace / (2 * step.products + kOperationsPerByte * step.moved_bytes);
}

PlanBudget usual_budget(const Config& asked, const PlanTarget& target) {
  // A CPU is short of time and not of memory, so its plan is small, and the same for any number of ranks.
  const bool full = target.device == DeviceKind::cuda || asked.model.preset != Preset::none;
  return full ? full_budget(asked.model.preset, target) : budget_of(kRungs[kUsualCpuRung], target);
}

std::vector<PlanBudget> budget_ladder(const Config& asked, const PlanTarget& target) {
  std::vector<PlanBudget> ladder;
  for (const Rung& rung : kRungs) ladder.push_back(budget_of(rung, target));
  if (target.device == DeviceKind::cuda) ladder.push_back(usual_budget(asked, target));
  for (PlanBudget& budget : ladder) budget.timed = true;
  return ladder;
}

}  // namespace shardseg::training
