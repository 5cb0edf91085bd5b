#pragma once

#include <filesystem>
#include <vector>

#include "data/dataset/case_files.h"
#include "infer/metrics/summary.h"
#include "nn/file/model.h"
#include "shardseg/runtime.h"

namespace shardseg::infer {

struct ValidationOptions {
  std::filesystem::path run;  // Keeps the predictions, in its validation folder. If empty, none is kept, and
                              // no components are tried.
  bool surfaces = true;       // HD95 and surface Dice, which a periodic validation can do without.
};

/// Throws the InputError that `validate` would for settings that cannot work, such as too small a budget. It
/// reads only the cases' headers, and none of the weights. Collective.
void check_validation(Runtime& runtime, const Config& config, const nn::Model& model,
                      const std::vector<data::CaseFiles>& cases);

/// What each of `ranks` needs at least on the config's device, which need not be here. Ranks share a tile
/// only if it takes more than `limit`. Without `cases`, one as large as the patch stands in.
size_t least_validation_bytes(const Config& config, const nn::Model& model,
                              const std::vector<data::CaseFiles>& cases, int ranks, size_t limit);

struct Validation {
  Summary summary;
  /// The classes that gain if only their largest component is kept. `summary` and the files then have that.
  std::vector<int> in_one_piece;
  /// For instances: the best on these cases, which `summary` and the files then have.
  nn::Decoding decoding;
};

/// Predicts whole volumes, or their slabs, and scores them, as `predict` and then `evaluate` would under
/// `config.predict`. Collective, and all ranks get the same result, or the same InputError or Stopped.
Validation validate(Runtime& runtime, const Config& config, const nn::Model& model,
                    const std::vector<data::CaseFiles>& cases, const ValidationOptions& options = {});

// The parts of `validate`.
Validation validate_instances(Runtime& runtime, const Config& config, const nn::Model& model,
                              const std::vector<data::CaseFiles>& cases, const ValidationOptions& options);
void warn_of_overflow(const Group& world, bool overflowed);

}  // namespace shardseg::infer
