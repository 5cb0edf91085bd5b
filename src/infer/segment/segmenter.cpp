#include "infer/segment/segmenter.h"

#include "dist/job/agree.h"
#include "infer/store/components.h"
#include "io/blocks.h"

namespace shardseg::infer {

Segmenter::Segmenter(Runtime& runtime, const Config& config, const std::vector<Member>& members,
                     const std::vector<data::CaseFiles>& cases, MemoryScope scope, const fs::path& mask)
    : members_(members),
      settings_(config.predict),
      mask_(mask),
      decoder_(*runtime.device, members, settings_),
      budget_(runtime, config, members, scope),
      runner_(runtime, members, config.hardware.precision.value(),
              budget_.choose_team_size(outline_cases(runtime.world, cases, members, settings_, mask))),
      crews_(std::clamp(static_cast<int>(cases.size()), 1, runtime.world.size() / team_size())),
      crew_index_(runtime.world.rank() / team_size() % crews_),
      crew_(runtime.world.split(crew_index_)) {}

OpenCase Segmenter::open(const data::CaseFiles& files, const std::optional<Box>& region) const {
  const io::BlockCache::Allowance allowance(budget_.block_allowance());
  return {crew_, files, members_, spacing_of(settings_), region, mask_};
}

PlannedPart Segmenter::plan(const OpenCase& open, const Box& part, const Box& todo, const io::CellGrid& cells,
                            const Int3& origin) {
  PlannedPart planned{open.grids_of(part)};
  planned.tilings = tilings_of(members_, planned.grids);
  const data::CaseGrid& grid = planned.grids[0];
  const Frame frame = frame_of(grid, has_fixed_blocks() ? part : todo,
                               is_large(grid.file_shape) ? std::optional(cells.cell) : std::nullopt, origin);
  planned.plan = budget_.plan(crew_, team_size(), planned.grids, planned.tilings, frame);
  return planned;
}

Segmentation Segmenter::blank_result(const OpenCase& open, const fs::path& scratch) const {
  const nn::Model& model = *members_[0].model;
  const io::VolumeInfo& info = open.info();
  Segmentation result{info, {model.labels.values, {info.shape, 1, scratch}}};
  if (const int64_t channels = KeptChannels(model, settings_).count(); channels > 0)
    result.probabilities.emplace(info.shape, channels, scratch);
  return result;
}

Segmentation Segmenter::segment_apart(OpenCase& open, const fs::path& scratch, const Watcher& watcher) {
  Segmentation result = blank_result(open, scratch);
  const int teams = crew_.size() / team_size();
  for (const Box& part : open.parts) {
    const Box todo = part.intersect(open.wanted.region);
    if (todo.empty()) continue;
    const PlannedPart planned = plan(open, part, todo, io::CellGrid(open.info().shape), {});
    dist::agree(crew_, [&] {
      BlockSweeper blocks = sweeper(open, planned);
      Status status{planned.plan};
      int64_t own_tiles = 0;
      for (int64_t b = 0; b < planned.plan.blocks(); ++b) {
        status.total += blocks.tiles_in(planned.plan.block(b));
        if (b % teams == crew_.rank() / team_size()) own_tiles += blocks.tiles_in(planned.plan.block(b));
      }
      if (watcher) watcher(status);
      // The other teams have as many blocks, and are taken to keep this one's pace.
      const std::function<void()> after_tile = [&, tiles = int64_t{0}]() mutable {
        status.done = ++tiles * status.total / own_tiles;
        if (watcher) watcher(status);
      };
      for (int64_t b = crew_.rank() / team_size(); b < planned.plan.blocks(); b += teams)
        blocks.sweep(
            planned.plan.block(b), [&](int64_t, int64_t&) -> Segmentation& { return result; }, after_tile);
    });
  }
  result.not_finite = dist::sum_over(crew_, result.not_finite);
  return result;
}

Segmentation Segmenter::segment(OpenCase& open, const fs::path& scratch, const Watcher& watcher) {
  Segmentation result = segment_apart(open, scratch, watcher);
  result.gather(crew_);
  dist::agree(crew_, [&] {
    if (crew_.is_root()) filter(result);
  });
  return result;
}

int64_t Segmenter::make_room_for_objects(const OpenCase& open) {
  if (is_large(open.info().shape)) runner_.release();
  return budget_.object_bytes(open.images[0]->grid());
}

void Segmenter::filter(Segmentation& result) const {
  if (!filters()) return;
  result.labels.classes =
      keep_largest_components(result.labels.classes, classes_kept_whole(members_, settings_),
                              settings_.largest_component != LargestComponent::foreground);
}

}  // namespace shardseg::infer
