#include "train/run/checkpoint_folder.h"

#include "core/files.h"
#include "core/log.h"

namespace shardseg::training {
namespace {

constexpr size_t kKept = 2;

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

}  // namespace shardseg::training
