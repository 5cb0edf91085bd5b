#include "train/run/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <array>
#include <cstring>
#include <sstream>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"

namespace shardseg::training {
namespace {

/// Not config.json: a run's own may well be the config that the user names.
constexpr std::array kResults{"metrics.jsonl", "model.safetensors", "best.safetensors", "summary.json",
                              "run.json",      "report.html",       "checkpoints",      "validation",
                              "tensorboard",   "lr.json",           "lr.svg",           "samples.png"};

void refuse_existing_run(const fs::path& run) {
  const auto check = [&](const char* name) {
    if (!fs::exists(run / name)) return;
    refuse(
        "{} holds a run already (it has {}). Add --resume to continue it, --overwrite to replace it, or "
        "choose another --out.",
        run.string(), name);
  };
  check("config.json");
  std::for_each(kResults.begin(), kResults.end(), check);
}

void remove_pending(const fs::path& folder) {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().filename().string().starts_with(".pending-")) fs::remove_all(entry.path());
  }
}

}  // namespace

RunLock::RunLock(const TrainOptions& options) {
  const fs::path& folder = options.out;
  std::error_code absent;
  if (folder.empty() || fs::equivalent(folder, options.data, absent))
    refuse("A run needs a folder of its own. Choose another --out.");
  make_folder(folder);
  descriptor_ = open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0)
    refuse("Cannot write in {}: {}. Choose another --out.", folder.string(), std::strerror(errno));
  try {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK)
        refuse("Another job is training in {}. Wait for it to end, or choose another --out.",
               folder.string());
      warn("this file system has no locks, so nothing keeps a second job out of {}.", folder.string());
    }
    if (!options.resume && !options.overwrite) refuse_existing_run(folder);
  } catch (const InputError&) {
    close(descriptor_);
    throw;
  }
}

RunLock::~RunLock() { close(descriptor_); }

void clear_run(const fs::path& run) {
  for (const char* name : kResults) fs::remove_all(run / name);
  remove_pending(run);
}

int64_t rewind_run(const fs::path& run, int64_t step) {
  for (const char* folder : {".", "checkpoints", "validation"}) remove_pending(run / folder);
  const fs::path metrics = run / "metrics.jsonl";
  std::istringstream lines(step > 0 && fs::exists(metrics) ? read_file(metrics) : "");
  std::string kept;
  int64_t validated = -1;
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const int64_t number =
        std::atoll(line.c_str() + (line.find(':') + 1));  // Every line starts with its step.
    if (!line.ends_with("}") || number > step) continue;
    kept += line + "\n";
    if (line.find("\"val_dice\"") != std::string::npos) validated = number;
  }
  write_file(metrics, kept);
  return validated;
}

}  // namespace shardseg::training
