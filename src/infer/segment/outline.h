#pragma once

#include "data/dataset/case_files.h"
#include "infer/segment/member.h"
#include "io/volume.h"
#include "shardseg/group.h"

namespace shardseg::infer {

/// What the headers tell of the cases, before any long read.
struct Outlines {
  std::vector<CaseGrids> cases;  // Not cropped yet. Bad cases are left out, and reported in their turn.
  std::vector<io::BlockMemory>
      readers;  // The most that any case needs for its first file, its second, and so on.
  int64_t mask_bytes = 0;
};

/// Collective.
Outlines outline_cases(const Group& world, const std::vector<data::CaseFiles>& cases,
                       const std::vector<Member>& members, const PredictConfig& settings,
                       const std::filesystem::path& mask = {});

/// The spacing that replaces the headers', if any.
std::optional<Double3> spacing_of(const PredictConfig& settings);

}  // namespace shardseg::infer
