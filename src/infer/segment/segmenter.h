#pragma once

#include "infer/segment/block_sweeper.h"
#include "infer/segment/memory_budget.h"

namespace shardseg::infer {

/// Segments a list of cases on all ranks, within the memory budget.
///
/// A team of ranks shards each tile, and is one rank unless a tile is too large for that. A crew of teams
/// shares out the blocks of a case, and is one team unless there are too few cases to go round.
class Segmenter {
 public:
  struct Status {
    const BlockPlan& plan;
    const char* unit = "tile";
    int64_t done = 0;  // By the whole crew.
    int64_t total = 0;
  };
  using Watcher = std::function<void(const Status&)>;

  /// Collective. Throws InputError if the settings or the budget cannot work. `members` must outlive this.
  Segmenter(Runtime& runtime, const Config& config, const std::vector<Member>& members,
            const std::vector<data::CaseFiles>& cases, MemoryScope scope, const fs::path& mask = {});

  const Group& crew() const { return crew_; }
  const Group& team() const { return runner_.team(); }
  int crews() const { return crews_; }
  int team_size() const { return team().size(); }
  /// Whether this rank's crew takes the case at `index` in the list.
  bool takes(size_t index) const { return static_cast<int>(index % crews_) == crew_index_; }
  /// Then a voxel's last bits depend on its block, so blocks must not depend on the region.
  bool has_fixed_blocks() const { return members_[0].mode == PredictMode::exact; }
  bool filters() const { return !classes_kept_whole(members_, settings_).empty(); }

  // All below are collective over the crew. A bad case throws InputError on all its ranks.

  OpenCase open(const data::CaseFiles& files, const std::optional<Box>& region = {}) const;
  /// Each rank gets the boxes that it has computed, unfiltered.
  Segmentation segment_apart(OpenCase& open, const fs::path& scratch, const Watcher& watcher = {});
  /// The root gets the result.
  Segmentation segment(OpenCase& open, const fs::path& scratch, const Watcher& watcher = {});

  /// For the voxels `todo` of a part. Blocks keep to the edges of `cells`, a grid that starts at `origin`.
  PlannedPart plan(const OpenCase& open, const Box& part, const Box& todo, const io::CellGrid& cells,
                   const Int3& origin);

  // These are not.

  BlockSweeper sweeper(OpenCase& open, const PlannedPart& part) { return {runner_, decoder_, open, part}; }
  Segmentation blank_result(const OpenCase& open, const fs::path& scratch) const;
  void filter(Segmentation& result) const;
  /// The bytes that the graph of a case's objects may take. For a large case it frees the network's.
  int64_t make_room_for_objects(const OpenCase& open);
  const std::vector<Member>& members() const { return members_; }

 private:
  const std::vector<Member>& members_;
  PredictConfig settings_;
  fs::path mask_;
  Decoder decoder_;
  MemoryBudget budget_;
  TileRunner runner_;
  int crews_;
  int crew_index_;
  Group crew_;
};

}  // namespace shardseg::infer
