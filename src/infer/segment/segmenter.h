#pragma once

#include "infer/segment/decoder.h"
#include "infer/segment/memory_budget.h"
#include "infer/segment/tile_runner.h"

namespace shardseg::data {
struct CaseFiles;
}

namespace shardseg::infer {

/// Segments a list of cases on all ranks, within the memory budget.
///
/// A team of ranks shards each tile, and is one rank unless a tile is too large for that. A crew of teams
/// shares out the blocks of a case, and is one team unless there are too few cases to go round.
class Segmenter {
 public:
  struct Status {
    const BlockPlan& plan;
    int64_t tiles_done = 0;  // By this rank.
    int64_t tiles = 0;
  };

  /// Collective. Throws InputError if the settings or the budget cannot work. `members` must outlive this.
  Segmenter(Runtime& runtime, const Config& config, const std::vector<Member>& members,
            const std::vector<data::CaseFiles>& cases, MemoryScope scope);

  const Group& crew() const { return crew_; }
  int crews() const { return crews_; }
  int team_size() const { return runner_.team().size(); }
  /// Whether this rank's crew takes the case at `index` in the list.
  bool takes(size_t index) const { return static_cast<int>(index % crews_) == crew_index_; }

  /// Collective over the crew, whose root receives the result. A bad case throws InputError on all its ranks.
  Segmentation segment(const data::CaseFiles& files, const std::filesystem::path& scratch,
                       const std::function<void(const Status&)>& on_tile = {});

 private:
  struct Job;

  void sweep_blocks(Job& job, Segmentation& result, const std::function<void(const Status&)>& on_tile);
  void collect(Segmentation& result) const;

  const std::vector<Member>& members_;
  PredictConfig settings_;
  Decoder decoder_;
  MemoryBudget budget_;
  TileRunner runner_;
  int crews_;
  int crew_index_;
  Group crew_;
};

}  // namespace shardseg::infer
