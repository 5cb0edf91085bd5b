#include "infer/segment/outline.h"

#include <cstring>

#include "core/packing.h"
#include "data/dataset/sidecar.h"
#include "data/preprocess/seen_geometry.h"
#include "data/sparse/mask.h"
#include "dist/job/agree.h"

namespace shardseg::infer {
namespace {

CaseGrids grids_of(const data::CaseFiles& files, const io::VolumeInfo& info,
                   const std::vector<Member>& members, const PredictConfig& settings) {
  CaseGrids grids;
  for (const Member& member : members) {
    const io::Geometry seen =
        data::seen_geometry(info.geometry, files, member.preprocessing, spacing_of(settings));
    grids.push_back(data::make_grid(info.shape, seen, {}, member.preprocessing, ""));
  }
  return grids;
}

void raise(std::vector<io::BlockMemory>& most, const std::vector<io::BlockMemory>& more) {
  most.resize(std::max(most.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) {
    most[i] = {std::max(most[i].least, more[i].least), std::max(most[i].for_a_sweep, more[i].for_a_sweep),
               std::max(most[i].for_all, more[i].for_all)};
  }
}

}  // namespace

std::optional<Double3> spacing_of(const PredictConfig& settings) {
  if (settings.spacing.size() != 3) return std::nullopt;
  return Double3{settings.spacing[0], settings.spacing[1], settings.spacing[2]};
}

Outlines outline_cases(const Group& world, const std::vector<data::CaseFiles>& cases,
                       const std::vector<Member>& members, const PredictConfig& settings,
                       const fs::path& mask) {
  const size_t each = members.size() * sizeof(data::CaseGrid);
  std::string mine;
  Outlines outlines;
  const auto outline = [&](const data::CaseFiles& files) {
    CaseGrids grids;
    std::vector<io::BlockMemory> readers;
    for (const std::filesystem::path& image : files.images) {
      const std::unique_ptr<io::VolumeReader> reader = io::open_volume(image);
      io::VolumeInfo info = reader->info();
      info.geometry = data::settled_geometry(files, info.geometry);
      if (files.part) info.shape = files.part->size();
      if (grids.empty()) grids = grids_of(files, info, members, settings);
      readers.push_back(reader->block_memory());
    }
    mine.append(reinterpret_cast<const char*>(grids.data()), each);
    raise(outlines.readers, readers);
  };
  dist::agree(world, [&] {
    if (!mask.empty())
      outlines.mask_bytes = io::open_volume(mask)->block_memory().least + int64_t{data::ImageMask::kBytes};
    for (size_t i = world.rank(); i < cases.size(); i += world.size()) {
      stop_if_requested();
      try {
        outline(cases[i]);
      } catch (const InputError&) {
        continue;
      }
    }
  });
  for (const std::string& bytes : world.all_gather(pack(outlines.readers))) {
    raise(outlines.readers, unpack<std::vector<io::BlockMemory>>(bytes));
  }
  for (const std::string& bytes : world.all_gather(mine)) {
    for (size_t at = 0; at < bytes.size(); at += each) {
      std::memcpy(outlines.cases.emplace_back(members.size()).data(), &bytes[at], each);
    }
  }
  return outlines;
}

}  // namespace shardseg::infer
