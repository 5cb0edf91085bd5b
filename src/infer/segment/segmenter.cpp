#include "infer/segment/segmenter.h"

#include <utility>

#include "dist/job/agree.h"
#include "infer/segment/tile_sweep.h"
#include "infer/store/components.h"
#include "io/blocks.h"

namespace shardseg::infer {

/// One case in progress.
struct Segmenter::Job {
  std::vector<std::shared_ptr<data::PreparedCase>> images;  // Per model.
  CaseGrids grids;
  std::vector<Tiling> tilings;
  BlockPlan plan;
  std::deque<TileSweep> sweeps;
};

Segmenter::Segmenter(Runtime& runtime, const Config& config, const std::vector<Member>& members,
                     const std::vector<data::CaseFiles>& cases, MemoryScope scope)
    : members_(members),
      settings_(config.predict),
      decoder_(*runtime.device, members, settings_),
      budget_(runtime, config, members, scope),
      runner_(runtime, members, config.hardware.precision.value(),
              budget_.choose_team_size(outline_cases(runtime.world, cases, members, settings_))),
      crews_(std::clamp(static_cast<int>(cases.size()), 1, runtime.world.size() / team_size())),
      crew_index_(runtime.world.rank() / team_size() % crews_),
      crew_(runtime.world.split(crew_index_)) {}

Segmentation Segmenter::segment(const data::CaseFiles& files, const std::filesystem::path& scratch,
                                const std::function<void(const Status&)>& on_tile) {
  if (!files.problem.empty()) throw InputError(files.problem);
  const io::BlockCache::Allowance allowance(budget_.block_allowance());
  Job job;
  dist::agree(crew_, [&] {
    for (const Member& member : members_) {
      job.images.push_back(
          member.image_of < job.images.size()
              ? job.images[member.image_of]
              : std::make_shared<data::PreparedCase>(files, member.preprocessing, spacing_of(settings_)));
      job.grids.push_back(job.images.back()->grid());
    }
  });
  job.tilings = tilings_of(members_, job.grids);
  job.plan = budget_.plan(crew_, team_size(), job.grids, job.tilings);

  const nn::Model& model = *members_[0].model;
  const io::VolumeInfo& info = job.images[0]->file_info();
  Segmentation result{info, {model.labels.values, {info.shape, 1, scratch}}};
  result.warnings = job.images[0]->warnings();
  if (settings_.probabilities) result.probabilities.emplace(info.shape, model.outputs(), scratch);
  dist::agree(crew_, [&] { sweep_blocks(job, result, on_tile); });
  collect(result);
  return result;
}

void Segmenter::sweep_blocks(Job& job, Segmentation& result,
                             const std::function<void(const Status&)>& on_tile) {
  std::vector<Int3> tiles;
  for (const Footprint& footprint : job.plan.footprints) tiles.push_back(footprint.tile);
  runner_.prepare(tiles);
  std::vector<const Field*> fields;
  for (size_t m = 0; m < members_.size(); ++m) {
    fields.push_back(&job.sweeps.emplace_back(runner_, m, *job.images[m], job.tilings[m], job.plan).field());
  }

  Status status{job.plan};
  std::vector<Box> blocks;
  for (int64_t b = crew_.rank() / team_size(); b < job.plan.blocks(); b += crew_.size() / team_size()) {
    blocks.push_back(job.plan.block(b));
    for (const TileSweep& sweep : job.sweeps) status.tiles += sweep.tiles_in(blocks.back());
  }
  if (on_tile) on_tile(status);
  const auto after_tile = [&] {
    ++status.tiles_done;
    if (on_tile) on_tile(status);
  };
  for (const Box& block : blocks) {
    for (TileSweep& sweep : job.sweeps) sweep.begin(block);
    const Box mine = job.sweeps[0].share_of(block, runner_.team().rank());
    for (int64_t first = block.low[0]; first < block.high[0];) {
      int64_t end = block.high[0];
      for (TileSweep& sweep : job.sweeps) end = std::min(end, sweep.advance(first, after_tile));
      decoder_.decode(fields, file_box(job.grids[0], mine.planes(first, end)), result);
      first = end;
    }
  }
}

void Segmenter::collect(Segmentation& result) const {
  result.labels.classes.gather(crew_);
  if (result.probabilities) result.probabilities->gather(crew_);
  for (const int64_t voxels : crew_.all_gather_value(std::exchange(result.not_finite, 0))) {
    result.not_finite += voxels;
  }
  const std::vector<int> chosen = classes_kept_whole(members_, settings_);
  if (chosen.empty()) return;
  dist::agree(crew_, [&] {
    if (!crew_.is_root()) return;
    result.labels.classes = keep_largest_components(
        result.labels.classes, chosen, settings_.largest_component != LargestComponent::foreground);
  });
}

}  // namespace shardseg::infer
