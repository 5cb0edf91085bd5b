#include "train/checkpoint.h"

#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "core/log.h"
#include "nn/safetensors.h"

namespace shardseg {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kMetadataKey = "shardseg.checkpoint";
constexpr const char* kWeights = "weights/";
constexpr size_t kKept = 2;

/// A newer format is no damage, and must not be set aside.
class NewerFormat : public InputError {
  using InputError::InputError;
};

std::string moment_prefix(size_t index) { return fmt::format("moment{}/", index + 1); }

void move_under(const std::string& prefix, Weights& from, Weights& to) {
  for (auto& [name, tensor] : from) to[prefix + name] = std::move(tensor);
}

Weights take_under(const std::string& prefix, Weights& from) {
  Weights taken;
  for (auto& [name, tensor] : from) {
    if (name.starts_with(prefix)) taken[name.substr(prefix.size())] = std::move(tensor);
  }
  return taken;
}

/// Calls `field(key, value)` for each stored value, so that reading and writing cannot drift apart.
template <class Field>
void each_field(Checkpoint& checkpoint, Field field) {
  StepState& state = checkpoint.snapshot.state;
  field("step", state.step);
  field("accepted", state.accepted);
  field("good_streak", state.good_streak);
  field("failures", state.failures);
  field("loss_scale", state.loss_scale);
  field("seconds", checkpoint.loop.seconds);
  field("best_dice", checkpoint.loop.best_dice);
  field("validations_since_best", checkpoint.loop.validations_since_best);
  field("steps_are_fitted", checkpoint.loop.steps_are_fitted);

  field("end_reason", checkpoint.loop.end_reason);
  field("config", checkpoint.config);
  field("preprocessing", checkpoint.preprocessing);
  field("data_digest", checkpoint.data_digest);
}

std::vector<fs::path> newest_first(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("step-") && name.ends_with(".safetensors")) files.push_back(entry.path());
  }
  std::sort(files.rbegin(), files.rend());
  return files;
}

}  // namespace

void write_checkpoint(const fs::path& file, Checkpoint checkpoint) {
  Json description{{"version", kFormatVersion}};
  each_field(checkpoint, [&](const char* key, const auto& value) { description[key] = value; });
  Weights tensors;
  Snapshot& snapshot = checkpoint.snapshot;
  move_under(kWeights, snapshot.weights, tensors);
  for (size_t i = 0; i < snapshot.moments.size(); ++i)
    move_under(moment_prefix(i), snapshot.moments[i], tensors);
  write_safetensors(file, tensors, {{kMetadataKey, dump_json(description)}});
}

Checkpoint read_checkpoint(const fs::path& file) {
  TensorFile stored = read_safetensors(file);
  if (!stored.verified) refuse("{} is damaged: it has no checksum.", file.string());
  Checkpoint checkpoint;
  try {
    const Json description = Json::parse(stored.metadata[kMetadataKey]);
    if (description.at("version") != kFormatVersion) {
      throw NewerFormat(
          fmt::format("{} has checkpoint format {}, and this shardseg reads format {}. Upgrade shardseg.",
                      file.string(), dump_json(description.at("version")), kFormatVersion));
    }
    each_field(checkpoint, [&](const char* key, auto& value) { description.at(key).get_to(value); });
  } catch (const Json::exception&) {
    refuse("{} does not describe a checkpoint.", file.string());
  }
  Snapshot& snapshot = checkpoint.snapshot;
  snapshot.weights = take_under(kWeights, stored.tensors);
  for (Weights moment;
       !(moment = take_under(moment_prefix(snapshot.moments.size()), stored.tensors)).empty();) {
    snapshot.moments.push_back(std::move(moment));
  }
  return checkpoint;
}

std::optional<Checkpoint> latest_checkpoint(const fs::path& run, const Group& world) {
  std::optional<Checkpoint> checkpoint;
  std::string chosen;
  for (const fs::path& file : world.is_root() ? newest_first(run / "checkpoints") : std::vector<fs::path>()) {
    try {
      checkpoint = read_checkpoint(file);
      chosen = file;
      break;
    } catch (const NewerFormat&) {
      throw;
    } catch (const InputError& error) {
      const fs::path aside = file.string() + ".damaged";
      fs::rename(file, aside);
      const std::string_view cause = error.what();
      warn("{}. It is now {}. Falling back to what came before.", cause.substr(0, cause.rfind(". ")),
           aside.filename().string());
    }
  }
  chosen = world.broadcast(chosen);
  if (!world.is_root() && !chosen.empty()) checkpoint = read_checkpoint(chosen);
  return checkpoint;
}

void CheckpointWriter::start(Checkpoint checkpoint) {
  wait();
  writing_ = std::async(std::launch::async, [this, taken = std::move(checkpoint)]() mutable {
    make_folder(folder_);
    const fs::path file = folder_ / fmt::format("step-{:010}.safetensors", taken.snapshot.state.step);
    write_checkpoint(file, std::move(taken));
    const std::vector<fs::path> files = newest_first(folder_);
    for (size_t i = kKept; i < files.size(); ++i) fs::remove(files[i]);
  });
}

void CheckpointWriter::poll() {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) wait();
}

void CheckpointWriter::wait() {
  if (writing_.valid()) writing_.get();
}

}  // namespace shardseg
