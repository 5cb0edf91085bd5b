#include "train/step/memory_check.h"

#include "core/fail.h"
#include "core/text.h"

namespace shardseg::training {

void require_memory(const StepSpec& spec, const StepEstimate& estimate, size_t available) {
  // The process's own share is in use already, and so is NCCL's, which other settings would change.
  const auto needed = [](const StepEstimate& of) { return of.peak_bytes() - of.overhead_bytes; };
  if (needed(estimate) <= available) return;
  const int ranks = spec.grid.ranks();
  const auto fits = [&](const Config& config, int on_ranks) {
    const StepEstimate other = estimate_step(config, spec.network.layers[0].channels, spec.labels, on_ranks);
    return needed(other) + other.nccl_bytes <= available + estimate.nccl_bytes;
  };
  std::vector<std::string> remedies;
  Config changed = spec.config;
  changed.train.keep_inputs = false;
  if (spec.keeps_inputs() && fits(changed, ranks)) remedies.emplace_back("train.keep_inputs=false");
  changed.train.recompute = true;
  if (!spec.config.train.recompute && fits(changed, ranks)) remedies.emplace_back("train.recompute=true");

  changed = spec.config;
  changed.data.batch = spec.grid.replicas;
  if (spec.samples() > 1 && fits(changed, ranks)) {
    remedies.push_back(fmt::format("data.batch={} with train.accumulate={}", changed.data.batch,
                                   spec.samples() * changed.train.accumulate));
  }

  changed = spec.config;
  const Int3 stride = spec.network.total_stride;
  const Int3 least = spec.network.smallest_patch();
  for (Int3& patch = changed.data.patch; patch != least;) {
    patch = per_axis([&](int a) { return std::max(least[a], patch[a] * 3 / 4 / stride[a] * stride[a]); });
    if (!fits(changed, ranks)) continue;
    remedies.push_back("data.patch=" + to_string(patch));
    break;
  }

  changed = spec.config;
  changed.parallel = {};
  for (int more = 2 * ranks; more <= 4096; more *= 2) {
    if (!fits(changed, more)) continue;
    remedies.push_back(fmt::format("{} ranks with this much memory each, and parallel.shards=auto", more));
    break;
  }
  refuse("Out of memory: a rank needs {} ({} for activations, {} for parameters), and has {}. {}",
         format_bytes(needed(estimate)), format_bytes(estimate.activation_bytes),
         format_bytes(estimate.parameter_bytes), format_bytes(available),
         remedies.empty() ? "Use smaller model.widths."
                          : "Any of these would fit: " + join(remedies, "; ") + ".");
}

}  // namespace shardseg::training
