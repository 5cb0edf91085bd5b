#include "infer/segment/memory_budget.h"

#include <bit>

#include "core/fail.h"
#include "core/machine.h"
#include "core/text.h"
#include "data/preprocess/prepared_case.h"
#include "dist/transport/nccl_memory.h"
#include "infer/objects/fragment_volume.h"
#include "infer/segment/decoder.h"
#include "infer/segment/open_case.h"
#include "infer/segment/tile_pass.h"
#include "infer/store/components.h"
#include "kernels/gpu_estimate.h"

namespace shardseg::infer {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;
/// Generated convolution code, a file's writer, and what the heap keeps after it is freed.
constexpr size_t kOverheadBytes = 32 * kMebibyte;
constexpr size_t kReaderBytes = 8 * kMebibyte;
constexpr size_t kLeastGraphBytes = 16 * kMebibyte;
/// Unpacking a large chunk again costs more than smaller blocks of tiles do.
constexpr double kShareForChunks = 0.75;
/// The narrowest layer has 8 channels of 16 bits, and so has the next.
constexpr double kLeastBytesPerTileVoxel = 32;
constexpr double kQuickTileVoxels = 0x1p27;
/// Other programs need memory too.
constexpr double kShareOfFreeMemory = 0.8;
/// Exact mode's blocks cannot follow the ranks, so it pays this much for enough of them to share and to
/// resume by.
constexpr double kExactBlocksCost = 1.25;
/// A CPU's ranks share its memory, and nearly always have this much each.
constexpr size_t kMostSteadyBytes = size_t{4} << 30;
/// Of a long list, the largest stand for the rest.
constexpr size_t kCasesToSize = 16;

size_t most_in(const Group& group, size_t mine) {
  const std::vector<size_t> all = group.all_gather_value(mine);
  return *std::max_element(all.begin(), all.end());
}

/// No layout is chosen yet, so a rank is charged for a neighbour at each face.
size_t gpu_overhead_bytes(int ranks) {
  const auto neighbours = static_cast<size_t>(std::min(ranks - 1, 6));
  return kernels::kGpuOverheadBytes + (ranks > 1 ? dist::nccl_bytes(2, neighbours) : 0);
}

}  // namespace

MemoryBudget::MemoryBudget(ConvolutionPlanner& planner, const Config& config,
                           const std::vector<Member>& members, size_t limit)
    : planner_(planner),
      members_(members),
      type_(config.hardware.precision.value()),
      finds_components_(!classes_kept_whole(members, config.predict).empty()),
      finds_objects_(finds_objects(*members[0].model, config.predict)),
      keeps_probabilities_(config.predict.probabilities || config.predict.uncertainty),
      keeps_uncertainty_(config.predict.uncertainty),
      limit_(limit) {}

MemoryBudget::MemoryBudget(Runtime& runtime, const Config& config, const std::vector<Member>& members,
                           MemoryScope scope)
    : MemoryBudget(*runtime.device, config, members, 0) {
  world_ = runtime.world;
  scope_ = scope;
  const DeviceInfo device = runtime.device->info();
  if (device.kind == "cuda") estimator_ = kernels::make_gpu_estimator(config.hardware.cuda);
  if (scope == MemoryScope::process) {
    const size_t context = estimator_ ? gpu_overhead_bytes(runtime.world.size()) : 0;
    held_ = most_in(runtime.world, std::max(peak_resident_memory(), context));
  }
  const std::vector<size_t> free = runtime.world.all_gather_value(device.memory_bytes);
  limit_ = held_ + static_cast<size_t>(kShareOfFreeMemory *
                                       static_cast<double>(*std::min_element(free.begin(), free.end())));
  limited_by_user_ = config.predict.memory > 0 && config.predict.memory < limit_;
  if (limited_by_user_) limit_ = config.predict.memory;
  host_limit_ = estimator_ && !limited_by_user_
                    ? std::ranges::min(runtime.world.all_gather_value(available_memory() / 2))
                    : limit_;
}

size_t MemoryBudget::fixed_bytes(const data::CaseGrid& grid) const {
  size_t bytes =
      held_ + kOverheadBytes + Decoder::kBytes + 2 * Spill::kMemoryBytes + data::PreparedCase::kScratchBytes;
  for (const Member& member : members_) bytes += member.network.size * sizeof(float);
  for (const io::BlockMemory& reader : readers_)
    bytes += kReaderBytes + reader.least + reader.extra_within(block_allowance_);
  if (is_large(grid.file_shape)) {
    // Another layer of cells waits for the writer, which holds a shard and some copies of a chunk.
    const io::CellGrid cells(grid.file_shape);
    bytes += 2 * Spill::kMemoryBytes + product(cells.cell) * (keeps_probabilities_ ? 4 : 1) +
             24 * product(cells.file_chunk());
  }
  if (keeps_uncertainty_) bytes += Decoder::kUncertaintyBytes;
  if (finds_objects_) bytes += FragmentVolume::kWorkBytes + kLeastGraphBytes;
  return bytes + mask_bytes_ + (finds_components_ ? largest_components_bytes(grid.file_shape) : 0);
}

int64_t MemoryBudget::object_bytes(const data::CaseGrid& grid) const {
  return static_cast<int64_t>(host_limit_ - std::min(fixed_bytes(grid), host_limit_) + kLeastGraphBytes);
}

void MemoryBudget::allow_for_blocks(size_t spare) {
  const auto readers =
      std::count_if(readers_.begin(), readers_.end(), [](auto& reader) { return reader.for_all > 0; });
  if (readers > 0)
    block_allowance_ = static_cast<int64_t>(kShareForChunks * static_cast<double>(spare)) / readers;
}

size_t MemoryBudget::network_bytes(int team_size, const std::vector<Int3>& tiles) {
  // Planning a hopeless tile would take long, and its sizes might overflow.
  for (const Int3& tile : tiles) {
    const double voxels = static_cast<double>(tile[0]) * static_cast<double>(tile[1]) *
                          static_cast<double>(tile[2]) / team_size;
    const double least = kLeastBytesPerTileVoxel * voxels;
    if (voxels > kQuickTileVoxels && least > static_cast<double>(limit_))
      return static_cast<size_t>(std::min(least, 0x1p60));
  }
  size_t& bytes = known_[{team_size, tiles}];
  if (bytes > 0) return bytes;
  exec::ConvolutionCache convolutions(estimator_ ? *estimator_ : planner_);
  const dist::ProcessGrid team{{team_size, 1, 1}, 1, world_.rank() % team_size};
  SharedBuffers buffers;
  for (size_t m = 0; m < members_.size(); ++m) {
    buffers.make_room_for(TilePass(convolutions, members_[m], tiles[m], team, type_));
  }
  return bytes = buffers.bytes();
}

PlanRequest MemoryBudget::request(const Group& group, int team_size, const std::vector<Tiling>& tilings) {
  PlanRequest request{
      {}, std::max(group.size() / team_size, 1), team_size, [=, this](const std::vector<Int3>& tiles) {
        return most_in(group, network_bytes(team_size, tiles));
      }};
  for (size_t m = 0; m < members_.size(); ++m) {
    request.models.push_back({&tilings[m], members_[m].model->channels, members_[m].field_channels()});
  }
  return request;
}

MemoryBudget::Team MemoryBudget::smallest_team(int ranks, Outlines outlines) {
  for (const Member& member : members_) {
    if (&member == &members_[member.image_of])
      readers_.insert(readers_.end(), outlines.readers.begin(), outlines.readers.end());
  }
  mask_bytes_ = outlines.mask_bytes;
  std::vector<CaseGrids>& cases = outlines.cases;
  const bool whole_volumes = members_[0].sees_everything;
  // A pass over the whole volume is a single tile, so sharding it is the only work for spare ranks.
  const int64_t smallest = whole_volumes && !cases.empty() ? ranks / std::ssize(cases) : 1;
  std::stable_sort(cases.begin(), cases.end(),
                   [](auto& a, auto& b) { return product(a[0].shape) > product(b[0].shape); });
  cases.resize(std::min(cases.size(), kCasesToSize));

  size_t least = SIZE_MAX;
  for (int size = std::max<int>(static_cast<int>(smallest), 1); size <= ranks; ++size) {
    if (ranks % size != 0) continue;
    size_t needed = 0;
    for (const CaseGrids& grids : cases) {
      const std::vector<Tiling> tilings = tilings_of(members_, grids);
      needed = std::max(needed, fixed_bytes(grids[0]) + least_bytes(request(world_, size, tilings)));
    }
    if (needed <= limit_) return {size, needed};
    least = std::min(least, needed);
  }
  return {0, least};
}

int MemoryBudget::choose_team_size(Outlines outlines) {
  const Team team = smallest_team(world_.size(), std::move(outlines));
  if (team.size > 0) {
    allow_for_blocks(limit_ - team.bytes);
    return team.size;
  }
  // Cropped, they may yet fit.
  if (members_[0].sees_everything && members_[0].preprocessing.crop) return world_.size();
  refuse_budget(team.bytes);
}

size_t MemoryBudget::steady_budget() const {
  if (limited_by_user_) return limit_ / 2;
  return std::min(std::bit_floor(limit_ / 2), estimator_ ? SIZE_MAX : kMostSteadyBytes);
}

BlockPlan MemoryBudget::plan(const Group& crew, int team_size, const CaseGrids& grids,
                             const std::vector<Tiling>& tilings, const Frame& frame) {
  const size_t fixed = fixed_bytes(grids[0]);
  const size_t room = limit_ - std::min(fixed, limit_);
  PlanRequest asked = request(crew, team_size, tilings);
  asked.frame = frame;
  size_t budget = room;
  if (members_[0].mode == PredictMode::exact) {
    asked.teams = is_large(grids[0].file_shape) ? 2 : 1;
    if (asked.teams > 1) asked.nearly_as_fast = kExactBlocksCost;
    budget = std::min(room, steady_budget());
  }
  BlockPlan plan = plan_blocks(asked, budget);
  if (plan.bytes > budget && budget < room) plan = plan_blocks(asked, room);
  plan.bytes += fixed;
  if (plan.bytes > limit_) refuse_budget(plan.bytes);
  return plan;
}

void MemoryBudget::refuse_budget(size_t needed) const {
  // The process's own size varies a little from run to run.
  const int64_t mebibytes = ceil_div(static_cast<int64_t>(needed), kMebibyte) + 4;
  const Member& member = members_[0];
  // Only the command `predict`, which bounds its whole process, has flags for the keys.
  const bool has_flags = scope_ == MemoryScope::process;
  const char* raise = has_flags ? "Give --memory" : "Set predict.memory to";
  const char* otherwise = "more ranks, a smaller predict.patch or a 16-bit precision";
  if (member.mode == PredictMode::exact) {
    otherwise = has_flags ? "more ranks or --mode tiles" : "more ranks or predict.mode=tiles";
  }
  const bool large_chunks = std::any_of(readers_.begin(), readers_.end(), [&](const io::BlockMemory& reader) {
    return static_cast<size_t>(reader.least) > needed / 3;
  });
  refuse("{} needs at least {}M per rank, but {} {}. {} {}M, or use {}{}.",
         member.sees_everything ? "With this model's norm, exact mode runs the whole volume at once. That"
                                : "Prediction",
         mebibytes, limited_by_user_ ? "the budget is" : "what is free is", format_bytes(limit_),
         limited_by_user_ ? raise : "Find a device with", mebibytes,
         std::string(finds_components_ && has_flags ? "--largest-component none, " : "") +
             (large_chunks ? "files with smaller chunks, " : ""),
         otherwise);
}

}  // namespace shardseg::infer
