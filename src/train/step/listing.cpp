#include "train/step/listing.h"

#include <fmt/core.h>

#include "exec/listing.h"
#include "train/step/estimate.h"

namespace shardseg::training {
namespace {

exec::MemoryNames names_of(const StepBuffers& buffers) {
  // Of parts that start at one address all but the last are empty, and a map keeps the first that it is
  // given.
  exec::MemoryNames names{{buffers.batch, "batch"},
                          {buffers.records, "metrics"},
                          {buffers.input, "input"},
                          {buffers.state, "state"},
                          {buffers.pending_statistics, "statistics"},
                          {buffers.gradients, "gradients"},
                          {buffers.tally, "tally"},
                          {buffers.parameters, "parameters"}};
  if (buffers.rounded != nullptr) names.emplace(buffers.rounded, "rounded");
  for (size_t i = 0; i < buffers.moments.size(); ++i)
    names.emplace(buffers.moments[i], fmt::format("moment{}", i + 1));
  return names;
}

const char* title_of(PassRole role) {
  if (role.first) return role.last ? "The step" : "The first pass";
  return role.last ? "The last pass" : "Each pass between";
}

}  // namespace

std::string list_step(Config config, int64_t channels, const data::LabelSet& labels, int ranks) {
  AbsentDevice device(config);
  exec::ConvolutionCache& convolutions = device.convolutions();
  const StepSpec spec = StepSpec::of(config, channels, labels, ranks, middle_shard(config.parallel.shards));
  const StepBuffers buffers(spec, exec::planning_address());
  const auto plans = plan_passes(spec, buffers, convolutions);
  std::string text;
  for (const PassRole role : {PassRole{true, true}, {true, false}, {false, false}, {false, true}}) {
    if (!plans.contains(role)) continue;
    text +=
        fmt::format("{}{}, on shard {} of {}:\n{}\n", text.empty() ? "" : "\n", title_of(role),
                    spec.grid.shard(), to_string(spec.grid.shards),
                    exec::listing_of(plans.at(role).recording(), convolutions.planner(), names_of(buffers)));
  }
  return text;
}

}  // namespace shardseg::training
