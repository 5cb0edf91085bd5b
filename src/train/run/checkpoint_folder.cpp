#include "train/run/checkpoint_folder.h"

#include <fstream>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/stop.h"
#include "infer/output/own_files.h"

namespace shardseg::training {
namespace {

constexpr size_t kKept = 2;

std::string name_for(int64_t step) { return fmt::format("step-{:010}.safetensors", step); }

bool has_header(const fs::path& file) { return infer::is_own(file, infer::OwnFile::checkpoint); }

std::vector<fs::path> newest_first(const fs::path& run) {
  std::vector<fs::path> files;
  for (const std::string& name : names_in(run / kCheckpointsFolder)) {
    if (name == name_for(std::atoll(name.c_str() + name.find('-') + 1)))
      files.push_back(run / kCheckpointsFolder / name);
  }
  std::sort(files.rbegin(), files.rend());
  return files;
}

/// Empty if the file is damaged. That takes two failures, and a read of every byte between them that meets no
/// error, since a failing disk or a missing permission says nothing about the content.
std::optional<Checkpoint> read_unless_damaged(const fs::path& file) {
  for (bool readable = false;; readable = true) {
    try {
      return read_checkpoint(file);
    } catch (const NewerFormat&) {
      throw;
    } catch (const InputError& error) {
      const std::string_view cause = error.what();
      if (readable) {
        warn("{}.", cause.substr(0, cause.rfind(". ")));
        return std::nullopt;
      }
    }
    std::ifstream stream(file, std::ios::binary);
    if (!stream.ignore(std::numeric_limits<std::streamsize>::max()).eof() || stream.bad()) {
      refuse("Cannot read the checkpoint {}: {}. Mend that, and resume again. The run is as it was.",
             file.string(), std::generic_category().message(errno));
    }
  }
}

}  // namespace

std::vector<fs::path> own_checkpoints(const fs::path& run) {
  std::vector<fs::path> files = newest_first(run);
  std::erase_if(files, [](const fs::path& file) { return !has_header(file); });
  return files;
}

LatestCheckpoint latest_checkpoint(const fs::path& run, const Group& world) {
  LatestCheckpoint latest;
  const std::vector<fs::path> files = world.is_root() ? newest_first(run) : std::vector<fs::path>();
  std::string chosen;
  for (auto file = files.begin(); file != files.end() && !latest.sound; ++file) {
    latest.sound = read_unless_damaged(*file);
    if (latest.sound) chosen = *file;
    if (!latest.sound && has_header(*file)) latest.damaged.push_back(*file);
  }
  if (!files.empty() && !latest.sound) {
    refuse("Every checkpoint in {} is damaged. Put a copy back, or start again with --overwrite.",
           run.string());
  }
  chosen = world.broadcast(chosen);
  if (!world.is_root() && !chosen.empty()) latest.sound = read_checkpoint(chosen);
  return latest;
}

void set_aside_damaged(const fs::path& file) {
  fs::path aside = file.string() + ".damaged";
  for (int number = 2; is_taken(aside); ++number) aside = fmt::format("{}.{}.damaged", file.string(), number);
  fs::rename(file, aside);
  warn("{} is now {}.", file.string(), aside.filename().string());
}

void CheckpointWriter::start(Checkpoint checkpoint, std::function<Snapshot()> snapshot) {
  wait();
  writing_ = std::async(
      std::launch::async, [this, checkpoint = std::move(checkpoint), snapshot = std::move(snapshot),
                           held = std::make_unique<UnsavedWork>()]() mutable {
        const std::unique_ptr<UnsavedWork> unsaved = std::move(held);
        checkpoint.snapshot = std::exchange(snapshot, nullptr)();
        const fs::path file = run_ / kCheckpointsFolder / name_for(checkpoint.snapshot.state.step);
        make_folder(file.parent_path());
        if (is_taken(file) && !has_header(file)) set_aside_damaged(file);
        write_checkpoint(file, std::move(checkpoint));
        size_t kept = 0;
        for (const fs::path& other : newest_first(run_)) {
          const bool readable = std::ifstream(other).good();
          if (other <= file && readable && has_header(other) && ++kept > kKept) fs::remove(other);
        }
      });
}

void CheckpointWriter::poll() {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) wait();
}

void CheckpointWriter::wait() {
  if (writing_.valid()) writing_.get();
}

}  // namespace shardseg::training
