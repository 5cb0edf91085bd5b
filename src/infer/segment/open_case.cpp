#include "infer/segment/open_case.h"

#include "core/fail.h"
#include "core/packing.h"
#include "data/dataset/case_images.h"
#include "data/sparse/stored.h"
#include "dist/job/agree.h"
#include "io/blocks.h"

namespace shardseg::infer {
namespace {

/// A region of a fuller volume with more chunks than this does not wait for a map of them all.
constexpr double kSparseShare = 1.0 / 16;
constexpr int64_t kQuicklyMapped = 1 << 16;
constexpr size_t kMostIslands = 256;

struct Layout {
  data::Occupancy stored;
  std::vector<Box> islands;

  template <class A>
  void fields(A& archive) {
    archive(stored, islands);
  }
};

/// Tiles on the whole volume's grid would overhang a small island on all sides, at several times the work.
Layout lay_out(io::VolumeReader& volume, const Box& region, double stored_share) {
  const Box whole = Box::of_size(volume.info().shape);
  if (stored_share >= kSparseShare && whole.coarsen(data::granule_of(volume)).voxels() > kQuicklyMapped)
    return {data::map_stored(volume, region), {whole}};
  Layout layout{data::map_stored(volume, whole)};
  for (const Box& island : layout.stored.islands(whole, kMostIslands, io::CellGrid(whole.high).cell)) {
    if (island.intersect(region).empty()) continue;
    const Box tight = data::tightened(volume, layout.stored, island);
    if (!tight.empty()) layout.islands.push_back(tight);
  }
  return layout;
}

}  // namespace

Box checked_region(const std::optional<Box>& region, const Int3& shape, const fs::path& image) {
  if (region && (region->empty() || !Box::of_size(shape).contains(*region))) {
    refuse(
        "--region {}:{},{}:{},{}:{} is empty or reaches outside {}, whose shape is {}. Give voxels as "
        "D0:D1,H0:H1,W0:W1, each end excluded.",
        region->low[0], region->high[0], region->low[1], region->high[1], region->low[2], region->high[2],
        image.string(), to_string(shape));
  }
  return region.value_or(Box::of_size(shape));
}

OpenCase::OpenCase(const Group& crew, const data::CaseFiles& files, const std::vector<Member>& members,
                   const std::optional<Double3>& spacing, const std::optional<Box>& region,
                   const fs::path& mask) {
  if (!files.problem.empty()) throw InputError(files.problem);
  for (const Member& member : members) {
    images.push_back(member.image_of < images.size()
                         ? images[member.image_of]
                         : std::make_shared<data::PreparedCase>(files, member.preprocessing, spacing, crew));
  }
  warnings = images[0]->warnings();
  parts = {images[0]->grid().content};
  std::string layout;
  dist::agree(crew, [&] {
    wanted.region = checked_region(region, info().shape, files.images[0]);
    tilings_of(members, grids_of(parts[0]));
    const io::BlockCache::Allowance nothing_more(0);
    if (!mask.empty() && !wanted.mask.emplace(mask, files.images[0], info()).doubt().empty())
      warnings.push_back(wanted.mask->doubt());
    if (!crew.is_root() || !data::is_huge(info().shape)) return;
    data::CaseImages opened(files);
    data::AllChannels volume(opened);
    if (volume.fill()) layout = pack(lay_out(volume, wanted.region, images[0]->stored_share()));
  });
  layout = crew.broadcast(std::move(layout));
  if (layout.empty()) return;
  auto found = unpack<Layout>(layout);
  parts = found.islands;
  wanted.stored = std::move(found.stored);
  for (const std::shared_ptr<data::PreparedCase>& image : images) image->skip_missing(*wanted.stored);
}

CaseGrids OpenCase::grids_of(const Box& part) const {
  CaseGrids grids;
  for (const std::shared_ptr<data::PreparedCase>& image : images)
    grids.push_back(wanted.stored ? image->grid_of(part) : image->grid());
  return grids;
}

}  // namespace shardseg::infer
