#pragma once

#include <map>

#include "infer/segment/outline.h"
#include "infer/tiling/block_plan.h"
#include "shardseg/predictor.h"

namespace shardseg::infer {

/// Fits prediction into `predict.memory`, or into what is free. All ranks reach the same answers.
class MemoryBudget {
 public:
  /// Collective. `members` must outlive this.
  MemoryBudget(Runtime& runtime, const Config& config, const std::vector<Member>& members, MemoryScope scope);
  /// For a device that need not be here, with `limit` bytes on each rank.
  MemoryBudget(ConvolutionPlanner& planner, const Config& config, const std::vector<Member>& members,
               size_t limit);

  struct Team {
    int size = 0;  // 0 if none fits.
    size_t bytes = SIZE_MAX;
  };
  /// The smallest of `ranks` that fits, with the least memory that it needs.
  Team smallest_team(int ranks, Outlines outlines);

  /// How many ranks must shard each tile. Collective, and comes first. Throws InputError, naming the least
  /// budget, if no team is large enough.
  int choose_team_size(Outlines outlines);

  /// What each reader may take for unpacked blocks, beyond its least.
  int64_t block_allowance() const { return block_allowance_; }

  /// What is left for the graph of a case's objects, once the network has run.
  int64_t object_bytes(const data::CaseGrid& grid) const;

  /// Collective over `crew`, which consists of whole teams. Throws InputError likewise.
  BlockPlan plan(const Group& crew, int team_size, const CaseGrids& grids, const std::vector<Tiling>& tilings,
                 const Frame& frame);

 private:
  PlanRequest request(const Group& group, int team_size, const std::vector<Tiling>& tilings);
  size_t network_bytes(int team_size, const std::vector<Int3>& tiles);
  void allow_for_blocks(size_t spare);
  /// What exact mode plans within: the same for any ranks, region or source of a volume.
  size_t steady_budget() const;
  /// All that a plan does not count.
  size_t fixed_bytes(const data::CaseGrid& grid) const;
  [[noreturn]] void refuse_budget(size_t needed) const;

  Group world_;
  ConvolutionPlanner& planner_;
  const std::vector<Member>& members_;
  DType type_;
  MemoryScope scope_ = MemoryScope::prediction;
  bool finds_components_;
  bool finds_objects_;
  bool keeps_probabilities_;
  bool keeps_uncertainty_;
  size_t mask_bytes_ = 0;
  std::unique_ptr<ConvolutionPlanner> estimator_;  // For a GPU, where real plans are slow to make.
  std::vector<io::BlockMemory> readers_;           // That are open at once.
  int64_t block_allowance_ = 0;
  size_t held_ = 0;
  size_t limit_ = 0;
  size_t host_limit_ = 0;
  bool limited_by_user_ = false;
  std::map<std::pair<int, std::vector<Int3>>, size_t> known_;
};

}  // namespace shardseg::infer
