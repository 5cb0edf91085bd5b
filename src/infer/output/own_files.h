#pragma once

#include "core/files.h"

// A name proves nothing: users have their own config.json and checkpoints/. What shardseg may replace or
// delete is told by its content, which also holds for the files of earlier versions. Volumes have receipts
// instead.
namespace shardseg::infer {

enum class OwnFile : uint8_t {
  run_facts,
  config,
  plan,
  metrics,
  model,
  checkpoint,
  summary,
  scores_table,
  report,
  events,
  sweep,
  sweep_plot,
  picture
};

/// Whether the file begins as shardseg begins that kind. Throws InputError if it cannot be read.
bool is_own(const fs::path& file, OwnFile kind);
/// Whether the folder has a run.json of shardseg's.
bool says_it_is_a_run(const fs::path& folder);

[[noreturn]] void refuse_to_replace(const fs::path& file);

}  // namespace shardseg::infer
