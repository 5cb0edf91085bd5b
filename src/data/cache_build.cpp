#include <utility>

#include "core/log.h"
#include "core/text.h"
#include "data/cache.h"
#include "data/cache_folder.h"
#include "data/packing.h"
#include "data/prepared_case.h"
#include "data/resampler.h"
#include "data/study.h"
#include "data/tasks.h"
#include "data/voxels.h"

namespace shardseg {
namespace {

constexpr int64_t kLargestBrick = 32;
constexpr int64_t kValuesPerTask = int64_t{1} << 22;

struct Task {
  int64_t case_index = 0;
  Box bricks;
};

/// The background is what the others leave, which keeps the messages short.
struct BrickCount {
  int64_t brick = 0;
  int16_t class_number = 0;
  uint16_t voxels = 0;
};

struct TaskResult {
  std::vector<BrickCount> counts;
  std::vector<ChannelSums> sums;

  template <class A>
  void fields(A& archive) {
    archive(counts, sums);
  }
};

struct Layout {
  explicit Layout(const Study& study) {
    for (const CaseGrid& grid : study.grids) {
      CachedCase& placed = cases.emplace_back(
          CachedCase{grid.shape, {}, study.fingerprint.channels, voxel_bytes, count_bytes});
      placed.brick =
          per_axis([&](int a) { return ceil_div(grid.shape[a], ceil_div(grid.shape[a], kLargestBrick)); });
      voxel_bytes += product(placed.bricks()) * placed.brick_bytes();
      count_bytes += product(placed.bricks()) * study.labels.classes() * 2;
    }
  }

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

class CaseWriter {
 public:
  CaseWriter(const Study& study, int64_t index, const CachedCase& placed)
      : index(index),
        labels_(study.labels),
        files_(study.dataset.cases[index]),
        placed_(placed),
        image_(files_, study.preprocessing, study.survey.cases[index].image),
        label_file_(open_volume(files_.label)),
        resampler_(image_.grid()) {
    if (image_.file_info().shape != study.survey.cases[index].shape ||
        label_file_->info().shape != image_.file_info().shape) {
      fail("{} changed while it was preprocessed. Run again.", files_.images[0].string());
    }
  }

  TaskResult write(const Box& bricks, const SharedFile& file) {
    box_ = bricks.refine(placed_.brick).intersect(Box::of_size(placed_.shape));
    values_.resize(placed_.channels * box_.voxels());
    image_.read(box_, values_.data());
    classes_.resize(box_.voxels());
    resampler_.classes(
        box_, [this](const Box& box, int16_t* to) { read_classes(box, to); }, classes_.data());
    TaskResult result;
    for (int64_t c = 0; c < placed_.channels; ++c) {
      result.sums.emplace_back().add(&values_[c * box_.voxels()], box_.voxels());
    }
    for_each_voxel(bricks, [&](const Int3& at) {
      fill_brick(at, result.counts);
      file.write(planes_.file_offset(), planes_.words().size() * sizeof(float), planes_.words().data());
    });
    return result;
  }

  const int64_t index;

 private:
  void read_classes(const Box& file_box, int16_t* classes) {
    std::vector<float> values(file_box.voxels());
    label_file_->read(file_box, 0, values.data());
    labels_.to_classes(values.data(), file_box.voxels(), classes, files_.label.string());
  }

  void fill_brick(const Int3& at, std::vector<BrickCount>& counts) {
    planes_.reset(placed_, at, 0, placed_.shape[0]);
    std::fill(planes_.words().begin(), planes_.words().end(), 0.0F);
    const Box inside = planes_.box().intersect(box_);
    const int64_t width = inside.size()[2];
    std::vector<uint16_t> tally(labels_.classes() + 1);  // The first is for kIgnoredClass.
    for_each_row(inside, [&](int64_t d, int64_t h) {
      const Int3 start{d, h, inside.low[2]};
      const int64_t from = offset_in(box_, start);
      float* image = planes_.image(start);
      for (int64_t c = 0; c < placed_.channels; ++c) {
        const float* row = &values_[c * box_.voxels() + from];
        for (int64_t w = 0; w < width; ++w) image[w * placed_.channels + c] = row[w];
      }
      std::memcpy(planes_.classes(start), &classes_[from], width * sizeof(int16_t));
      for (int64_t i = from; i < from + width; ++i) {
        if (classes_[i] != 0) ++tally[classes_[i] + 1];
      }
    });
    for (int16_t c = kIgnoredClass; c < labels_.classes(); ++c) {
      if (tally[c + 1] > 0)
        counts.push_back({offset_in(Box::of_size(placed_.bricks()), at), c, tally[c + 1]});
    }
  }

  const LabelSet& labels_;
  const CaseFiles& files_;
  const CachedCase& placed_;
  PreparedCase image_;
  std::unique_ptr<VolumeReader> label_file_;
  Resampler resampler_;
  Box box_;
  std::vector<float> values_;
  std::vector<int16_t> classes_;
  BrickPlanes planes_;
};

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
    const auto result = unpack<TaskResult>(results[task]);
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
  for (size_t i = 0; i < study.grids.size(); ++i) {
    const CaseGrid& grid = study.grids[i];
    Packer placement;
    placement(grid.file_shape, grid.content, grid.axes, grid.flipped, grid.nearest, grid.shape);
    digest.add(study.survey.cases[i].image_digest)
        .add(study.survey.cases[i].label_digest)
        .add(placement.bytes);
  }
  return digest.text();
}

std::shared_ptr<const Cache> open_cache(const Study& study, const DataConfig& config, const Group& world) {
  const Layout layout(study);
  const auto is_complete = [&](const fs::path& folder) {
    std::error_code error;
    return !read_record(folder / Cache::kIndexFile).empty() &&
           fs::file_size(folder / Cache::kVoxelFile, error) == static_cast<uintmax_t>(layout.voxel_bytes) &&
           fs::file_size(folder / Cache::kCountFile, error) == static_cast<uintmax_t>(layout.count_bytes);
  };
  const CacheEntry entry{
      cache_root(config) / cache_name(Digest().add(content_digest(study)), ".data"),
      static_cast<uint64_t>(layout.voxel_bytes + layout.count_bytes), is_complete,
      [&](const fs::path& folder, const Group& group) { build(study, layout, folder, group); }};
  return std::make_shared<Cache>(obtain_entry(entry, world));
}

}  // namespace shardseg
