#include "data/cache/cache_build.h"

#include <bit>
#include <utility>

#include "core/log.h"
#include "core/packing.h"
#include "core/text.h"
#include "core/voxels.h"
#include "data/cache/case_writer.h"
#include "data/preprocess/scalings.h"
#include "data/sharing/cache_folder.h"
#include "data/sharing/tasks.h"

namespace shardseg::data {
namespace {

constexpr int64_t kLargestBrick = 32;
constexpr int64_t kValuesPerTask = int64_t{1} << 22;

struct Task {
  int64_t case_index = 0;
  Box bricks;
};

/// Whole numbers that are not resampled stay as narrow as their range allows, whatever their file's type.
void choose_coding(const Study& study, size_t index, CachedCase& placed) {
  const ImageStatistics& image = study.survey.cases[index].image;
  const CaseGrid& grid = study.grids[index];
  placed.class_bytes = study.labels.classes() - 1 <= INT8_MAX ? 1 : 2;
  if (study.labels.instances) {
    const auto bits = static_cast<int64_t>(std::bit_width(study.survey.cases[index].highest_id | 1));
    placed.id_bytes = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(bits, 8)));
  }
  placed.value_bytes = sizeof(float);
  if (grid.resampled(0) || grid.resampled(1) || grid.resampled(2)) return;
  float range = 0;
  for (const ChannelSums& sums : image.channels) {
    range = std::max(range, sums.not_whole + sums.not_finite > 0 ? INFINITY : sums.max - sums.min);
  }
  if (range > UINT16_MAX) return;
  placed.value_bytes = range > UINT8_MAX ? 2 : 1;
  const std::shared_ptr<const ImageStatistics>& whole = study.dataset.cases[index].whole;
  for (const kernels::Scaling& scaling : scalings_of(study.preprocessing, whole ? *whole : image, grid)) {
    placed.codings.push_back({image.channels[placed.codings.size()].min, scaling});
  }
}

struct Layout {
  explicit Layout(const Study& study) {
    for (const CaseGrid& grid : study.grids) {
      CachedCase& placed = cases.emplace_back(
          CachedCase{grid.shape, {}, study.fingerprint.channels, voxel_bytes, count_bytes});
      choose_coding(study, cases.size() - 1, placed);
      placed.brick =
          per_axis([&](int a) { return ceil_div(grid.shape[a], ceil_div(grid.shape[a], kLargestBrick)); });
      voxel_bytes += product(placed.bricks()) * placed.brick_bytes();
      count_bytes += product(placed.bricks()) * study.labels.classes() * 2;
    }
  }

  uint64_t bytes() const { return voxel_bytes + count_bytes; }

  std::vector<CachedCase> cases;
  int64_t voxel_bytes = 0;
  int64_t count_bytes = 0;
};

/// Blocks of bricks in the file's order, and whole along its rows, since a compressed file is read forwards.
void add_tasks(int64_t index, const CachedCase& placed, const CaseGrid& grid, std::vector<Task>& tasks) {
  const Int3 bricks = placed.bricks();
  Int3 block{};
  Int3 blocks_in_file{};
  int64_t room = kValuesPerTask / (product(placed.brick) * placed.channels);
  for (int64_t file_axis = 2; file_axis >= 0; --file_axis) {
    const auto a = std::find(grid.axes.begin(), grid.axes.end(), file_axis) - grid.axes.begin();
    block[a] = std::clamp<int64_t>(room, 1, bricks[a]);
    room /= bricks[a];
    blocks_in_file[file_axis] = ceil_div(bricks[a], block[a]);
  }
  for_each_voxel(Box::of_size(blocks_in_file), [&](const Int3& in_file) {
    const Int3 corner = per_axis([&](int a) {
      const int64_t f = grid.axes[a];
      return (grid.flipped[a] ? blocks_in_file[f] - 1 - in_file[f] : in_file[f]) * block[a];
    });
    tasks.push_back({index, Box::of_size(block).shift(corner).intersect(Box::of_size(bricks))});
  });
}

void write_counts(CachedCase& placed, int classes, const std::vector<BrickCount>& counts,
                  const SharedFile& file) {
  std::vector<uint16_t> table;
  for_each_voxel(Box::of_size(placed.bricks()), [&](const Int3& at) {
    table.push_back(placed.brick_box(at).intersect(Box::of_size(placed.shape)).voxels());
  });
  const size_t bricks = table.size();
  table.resize(bricks * classes);
  for (const BrickCount& count : counts) {
    table[count.brick] -= count.voxels;
    if (count.class_number > 0) table[count.class_number * bricks + count.brick] = count.voxels;
  }
  placed.class_voxels.resize(classes);
  for (size_t i = 0; i < table.size(); ++i) placed.class_voxels[i / bricks] += table[i];
  file.write(placed.count_offset, table.size() * sizeof(uint16_t), table.data());
}

void build(const Study& study, Layout layout, const fs::path& folder, const Group& group) {
  inform("Preprocessing {} case(s) into {} ({}).", layout.cases.size(), folder.parent_path().string(),
         format_bytes(layout.voxel_bytes));
  if (group.is_root()) {
    write_file(folder / Cache::kCountFile, "");
    write_file(folder / Cache::kVoxelFile, "");
    fs::resize_file(folder / Cache::kVoxelFile, layout.voxel_bytes);
  }
  group.barrier();
  std::vector<Task> tasks;
  for (size_t i = 0; i < layout.cases.size(); ++i) add_tasks(i, layout.cases[i], study.grids[i], tasks);
  std::vector<int64_t> weights;
  for (const Task& task : tasks)
    weights.push_back(task.bricks.refine(layout.cases[task.case_index].brick).voxels());

  const SharedFile voxels(folder / Cache::kVoxelFile, true);
  const std::vector<std::string> results = share_tasks(weights, group, "preprocessing", [&] {
    return [&, writer = std::shared_ptr<CaseWriter>()](int64_t task) mutable {
      const int64_t index = tasks[task].case_index;
      if (!writer || writer->index != index)
        writer = std::make_shared<CaseWriter>(study, index, layout.cases[index]);
      return pack(writer->write(tasks[task].bricks, voxels));
    };
  });
  voxels.flush();
  group.barrier();
  if (!group.is_root()) return;

  const SharedFile count_file(folder / Cache::kCountFile, true);
  std::vector<BrickCount> counts;
  for (size_t task = 0; task < tasks.size(); ++task) {
    CachedCase& placed = layout.cases[tasks[task].case_index];
    const auto result = unpack<WrittenBricks>(results[task]);
    placed.sums.resize(placed.channels);
    for (int64_t c = 0; c < placed.channels; ++c) placed.sums[c].merge(result.sums[c]);
    counts.insert(counts.end(), result.counts.begin(), result.counts.end());
    if (task + 1 < tasks.size() && tasks[task + 1].case_index == tasks[task].case_index) continue;
    write_counts(placed, study.labels.classes(), std::exchange(counts, {}), count_file);
  }
  count_file.flush();
  write_record(folder / Cache::kIndexFile, pack(layout.cases));
}

}  // namespace

std::string content_digest(const Study& study) {
  Digest digest;
  for (const ChannelNormalization& rule : study.preprocessing.channels) {
    digest.add(pack(rule.kind)).add(pack(std::array{rule.low, rule.high, rule.mean, rule.deviation}));
  }
  digest.add(pack(study.labels.values)).add(study.labels.ignore.value_or(INT64_MIN));
  if (study.preprocessing.ignores_empty) digest.add("ignores empty");
  if (study.labels.instances)
    digest.add("instances").add(study.labels.ignored_id ? pack(*study.labels.ignored_id) : "");
  if (study.labels.threshold) digest.add(pack(*study.labels.threshold));
  for (size_t i = 0; i < study.grids.size(); ++i) {
    const CaseGrid& grid = study.grids[i];
    Packer placement;
    placement(grid.file_shape, grid.content, grid.axes, grid.flipped, grid.nearest, grid.shape);
    digest.add(study.survey.cases[i].image_digest)
        .add(study.survey.cases[i].label_digest)
        .add(placement.bytes);
    if (const auto& whole = study.dataset.cases[i].whole) digest.add(pack(whole->channels));
  }
  return digest.text();
}

size_t cache_bytes(const Study& study) { return Layout(study).bytes(); }

std::shared_ptr<const Cache> open_cache(const Study& study, const DataConfig& config, const Group& world) {
  const Layout layout(study);
  const auto is_complete = [&](const fs::path& folder) {
    std::error_code error;
    return !read_record(folder / Cache::kIndexFile).empty() &&
           fs::file_size(folder / Cache::kVoxelFile, error) == static_cast<uintmax_t>(layout.voxel_bytes) &&
           fs::file_size(folder / Cache::kCountFile, error) == static_cast<uintmax_t>(layout.count_bytes);
  };
  const CacheEntry entry{
      cache_root(config) / cache_name(Digest().add(content_digest(study)), ".data"), layout.bytes(),
      is_complete, [&](const fs::path& folder, const Group& group) { build(study, layout, folder, group); }};
  return std::make_shared<Cache>(obtain_entry(entry, world));
}

}  // namespace shardseg::data
