#include "infer/segment/outline.h"

#include <cstring>

#include "shardseg/error.h"

namespace shardseg::infer {
namespace {

CaseGrids grids_of(io::VolumeInfo info, const std::vector<Member>& members, const PredictConfig& settings) {
  CaseGrids grids;
  for (const Member& member : members) {
    if (spacing_of(settings)) {
      info.geometry.spacing = spacing_of(settings);
      info.geometry.unit = member.preprocessing.unit;
    }
    grids.push_back(data::make_grid(info.shape, info.geometry, {}, member.preprocessing, ""));
  }
  return grids;
}

}  // namespace

std::optional<Double3> spacing_of(const PredictConfig& settings) {
  if (settings.spacing.size() != 3) return std::nullopt;
  return Double3{settings.spacing[0], settings.spacing[1], settings.spacing[2]};
}

Outlines outline_cases(const Group& world, const std::vector<data::CaseFiles>& cases,
                       const std::vector<Member>& members, const PredictConfig& settings) {
  const size_t each = members.size() * sizeof(data::CaseGrid);
  std::string mine;
  int chunked = 0;
  for (size_t i = world.rank(); i < cases.size(); i += world.size()) {
    try {
      const std::unique_ptr<io::VolumeReader> reader = io::open_volume(cases[i].images.at(0));
      mine.append(reinterpret_cast<const char*>(grids_of(reader->info(), members, settings).data()), each);
      if (product(reader->block_size()) > 1) chunked = 1;
    } catch (const InputError&) {
      continue;
    }
  }
  Outlines outlines;
  for (const int flag : world.all_gather_value(chunked)) outlines.chunked |= flag != 0;
  for (const std::string& bytes : world.all_gather(mine)) {
    for (size_t at = 0; at < bytes.size(); at += each) {
      std::memcpy(outlines.cases.emplace_back(members.size()).data(), &bytes[at], each);
    }
  }
  return outlines;
}

}  // namespace shardseg::infer
