#include <set>

#include "core/crc32c.h"
#include "core/stop.h"
#include "io/cells/chunk_bytes.h"
#include "io/formats.h"
#include "io/zarr/chunks.h"
#include "io/zarr/written_metadata.h"

namespace shardseg::io {
namespace {

/// A shard's chunks, and then its table.
class Shard {
 public:
  explicit Shard(const zarr::Sharding& sharding)
      : sharding_(sharding), table_(2 * sharding.entries(), zarr::Sharding::kAbsent) {}

  void add(const Index& chunk, std::string_view bytes) {
    const int64_t entry = 2 * sharding_.entry_of(chunk);
    table_[entry] = content_.size();
    table_[entry + 1] = bytes.size();
    content_ += bytes;
  }

  std::string finish() {
    const std::string_view table(reinterpret_cast<const char*>(table_.data()),
                                 table_.size() * sizeof(uint64_t));
    const uint32_t sum = crc32c(table.data(), table.size());
    return std::move(content_.append(table).append(reinterpret_cast<const char*>(&sum), sizeof(sum)));
  }

 private:
  const zarr::Sharding& sharding_;
  std::vector<uint64_t> table_;
  std::string content_;
};

class ZarrCells final : public CellWriter {
 public:
  ZarrCells(fs::path path, const VolumeInfo& info, const CellOptions& options)
      : CellWriter(info.shape), path_(std::move(path)), info_(info), options_(options) {
    form_ = zarr::form_of(path_, info, options.newest_format);
    const Level first =
        form_.version == 3 ? Level{grid.shape, grid.chunk, grid.cell} : Level{grid.shape, grid.file_chunk()};
    levels_ = form_.ome && options.has_pyramid ? pyramid_of(first, info.geometry) : std::vector{first};
  }

  double unwritten() const override { return options_.blank; }
  int levels() const override { return static_cast<int>(levels_.size()); }

  void create() override {
    if (!is_url(path_)) make_folder(path_);
  }

  Tally write(const Box& cells, const Values& fill) override {
    return {write_files(0, cells, [&](const Box& part) {
      std::vector<double> values(part.voxels());
      fill(part, values.data());
      return values;
    })};
  }

  std::vector<Box> cells_over(int level, const std::vector<Box>& finer) const override {
    const Level& own = levels_[level];
    std::set<Int3> seen;
    std::vector<Box> cells;
    for (const Box& box : finer) {
      for_each_block(box.coarsen(own.step), file_size(own), [&](const Int3& index, const Box& /*part*/) {
        if (seen.insert(index).second) cells.push_back(block_at(index, file_size(own), own.shape));
      });
    }
    return cells;
  }

  void shrink_into(int level, const Box& cell) override {
    const Level& finer = levels_[level - 1];
    const Int3& step = levels_[level].step;
    zarr::Chunks source(array_of(level - 1));
    const ChunkBytes layout(form_.array, info_.type, finer.chunk);
    write_files(level, cell, [&](const Box& part) {
      const Box fine = part.refine(step).intersect(Box::of_size(finer.shape));
      std::vector<double> values;
      for_each_block(fine, finer.chunk, [&](const Int3& index, const Box& piece) {
        const Block chunk = source.read(form_.array.per_axis(int64_t{0}, index));
        if (!chunk.data) return;
        values.resize(fine.voxels(), options_.blank);
        layout.decode(piece, chunk.data.get(), fine, values.data());
      });
      return values.empty() ? values
                            : shrunk(part, step, fine, values, !options_.labels.empty(), options_.blank);
    });
  }

  void finish(const Tally& /*all*/) override {
    for (const auto& [name, content] : zarr::metadata_files(form_, info_, levels_, options_))
      put_object(path_ / name, content);
  }

 private:
  static Int3 file_size(const Level& level) { return level.shard[0] > 0 ? level.shard : level.chunk; }

  zarr::Array array_of(int level) const { return form_.array_at(path_, level, levels_[level], info_.type); }

  /// `values_of` may give nothing for a blank chunk.
  bool write_files(int number, const Box& cells,
                   const std::function<std::vector<double>(const Box&)>& values_of) {
    const Level& level = levels_[number];
    const zarr::Array array = array_of(number);
    const ChunkBytes layout(form_.array, info_.type, level.chunk);
    bool any = false;
    for_each_block(cells, file_size(level), [&](const Int3& /*index*/, const Box& file) {
      std::optional<Shard> shard;
      std::string content;
      Index index;
      for_each_block(file, level.chunk, [&](const Int3& place, const Box& part) {
        stop_if_requested();
        index = form_.array.per_axis(int64_t{0}, place);
        const std::vector<double> values = values_of(part);
        if (std::ranges::count(values, options_.blank) == std::ssize(values)) return;
        content = zarr::pack_chunk(layout.encode(part, values, options_.blank), sample_bytes(info_.type));
        if (array.sharding) (shard ? *shard : shard.emplace(*array.sharding)).add(index, content);
      });
      if (shard) content = shard->finish();
      any = any || !content.empty();
      if (!content.empty()) {
        put_object(array.folder / array.key_of(index), content);
      } else if (options_.may_hold_earlier) {
        remove_object(array.folder / array.key_of(index));
      }
    });
    return any;
  }

  fs::path path_;
  VolumeInfo info_;
  CellOptions options_;
  zarr::Form form_;
  std::vector<Level> levels_;
};

}  // namespace

std::unique_ptr<CellWriter> zarr_cells(const fs::path& path, VolumeInfo info, const CellOptions& options) {
  return std::make_unique<ZarrCells>(path, info, options);
}

}  // namespace shardseg::io
