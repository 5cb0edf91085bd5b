#include "train/run/checkpoint.h"

#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "nn/file/safetensors.h"

namespace shardseg::training {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kMetadataKey = "shardseg.checkpoint";
constexpr const char* kWeights = "weights/";

std::string moment_prefix(size_t index) { return fmt::format("moment{}/", index + 1); }

void move_under(const std::string& prefix, nn::Weights& from, nn::Weights& to) {
  for (auto& [name, tensor] : from) to[prefix + name] = std::move(tensor);
}

nn::Weights take_under(const std::string& prefix, nn::Weights& from) {
  nn::Weights taken;
  for (auto& [name, tensor] : from) {
    if (name.starts_with(prefix)) taken[name.substr(prefix.size())] = std::move(tensor);
  }
  return taken;
}

/// Calls `field(key, value)` for each stored value, so that reading and writing cannot drift apart.
template <class Field>
void each_field(Checkpoint& checkpoint, Field field) {
  kernels::StepState& state = checkpoint.snapshot.state;
  field("step", state.step);
  field("accepted", state.accepted);
  field("good_streak", state.good_streak);
  field("failures", state.failures);
  field("loss_scale", state.loss_scale);
  field("seconds", checkpoint.loop.seconds);
  field("best_dice", checkpoint.loop.best_dice);
  field("validations_since_best", checkpoint.loop.validations_since_best);
  field("steps_are_fitted", checkpoint.loop.steps_are_fitted);

  field("validation_is_due", checkpoint.loop.validation_is_due);
  field("end_reason", checkpoint.loop.end_reason);
  field("config", checkpoint.config);
  field("preprocessing", checkpoint.preprocessing);
  field("data_digest", checkpoint.data_digest);
}

}  // namespace

void write_checkpoint(const fs::path& file, Checkpoint checkpoint) {
  Json description{{"version", kFormatVersion}};
  each_field(checkpoint, [&](const char* key, const auto& value) { description[key] = value; });
  nn::Weights tensors;
  Snapshot& snapshot = checkpoint.snapshot;
  move_under(kWeights, snapshot.weights, tensors);
  for (size_t i = 0; i < snapshot.moments.size(); ++i)
    move_under(moment_prefix(i), snapshot.moments[i], tensors);
  nn::write_safetensors(file, tensors, {{kMetadataKey, dump_json(description)}});
}

Checkpoint read_checkpoint(const fs::path& file) {
  nn::TensorFile stored = nn::read_safetensors(file);
  if (!stored.verified) refuse("{} is damaged: it has no checksum.", file.string());
  Checkpoint checkpoint;
  try {
    Json description = parse_json(stored.metadata[kMetadataKey], file.string());
    if (description.at("version") != kFormatVersion) {
      throw NewerFormat(
          fmt::format("{} has checkpoint format {}, and this shardseg reads format {}. Upgrade shardseg.",
                      file.string(), dump_json(description.at("version")), kFormatVersion));
    }
    description.emplace("validation_is_due", false);  // The first checkpoints of this format lack it.
    each_field(checkpoint, [&](const char* key, auto& value) { description.at(key).get_to(value); });
  } catch (const Json::exception&) {
    refuse("{} does not describe a checkpoint.", file.string());
  }
  Snapshot& snapshot = checkpoint.snapshot;
  snapshot.weights = take_under(kWeights, stored.tensors);
  for (nn::Weights moment;
       !(moment = take_under(moment_prefix(snapshot.moments.size()), stored.tensors)).empty();) {
    snapshot.moments.push_back(std::move(moment));
  }
  return checkpoint;
}

}  // namespace shardseg::training
