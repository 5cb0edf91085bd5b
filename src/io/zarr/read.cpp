#include "core/voxels.h"
#include "io/checks.h"
#include "io/formats.h"
#include "io/zarr/array.h"

namespace shardseg::io {
namespace {

class ZarrReader final : public VolumeReader {
 public:
  explicit ZarrReader(const fs::path& path) : path_(path), image_(zarr::read_metadata(path)) {
    const zarr::Array& array = image_.array;
    set_size(path, image_.axes, info_);
    info_.type = array.encoding.type;
    info_.geometry = image_.geometry;
    info_.native_header = fmt::format("{}{}{}{}", zarr::kNativeTag, array.version,
                                      image_.ome ? "ome" : "array", array.shape.size() == 2 ? "-2D" : "");
    strides_.resize(array.shape.size());
    int64_t stride = sample_bytes(info_.type);
    for (size_t i = array.order.size(); i-- > 0;) {
      const int64_t axis = array.order[i];
      strides_[axis] = stride;
      if (const int role = image_.axes[axis].role; role != StoredAxis::channel) {
        block_[role] = array.chunk[axis];
        block_strides_[role] = stride;
      }
      stride *= array.chunk[axis];
    }
    int64_t grids = 1;
    for (size_t i = 0; i < array.shape.size(); ++i) {
      if (image_.axes[i].role == StoredAxis::channel) grids *= ceil_div(array.shape[i], array.chunk[i]);
    }
    cache_ = {block_, array.chunk_bytes(), Box::of_size(info_.shape).coarsen(block_).size(), grids,
              zarr::unpacking_bytes(array)};
  }

  const VolumeInfo& info() const override { return info_; }
  Int3 block_size() const override { return block_; }
  BlockMemory block_memory() const override { return cache_.memory(); }

  std::vector<fs::path> files() const override {
    std::vector<fs::path> all;
    for (const char* name : {".zattrs", "zarr.json"}) {
      if (path_ != image_.array.folder && fs::exists(path_ / name)) all.push_back(path_ / name);
    }
    constexpr auto kOptions = fs::directory_options::follow_directory_symlink;
    for (const auto& entry : fs::recursive_directory_iterator(image_.array.folder, kOptions)) {
      if (entry.is_regular_file()) all.push_back(entry.path());
    }
    std::sort(all.begin(), all.end());
    return all;
  }

  void read(const Box& box, int64_t channel, float* values) override {
    check_box(path_, info_, box, channel);
    const zarr::Array& array = image_.array;
    zarr::Index index(array.shape.size());
    int64_t channel_offset = 0;
    for (size_t i = index.size(); i-- > 0;) {
      if (image_.axes[i].role != StoredAxis::channel) continue;
      index[i] = channel % array.shape[i] / array.chunk[i];
      channel_offset += channel % array.shape[i] % array.chunk[i] * strides_[i];
      channel /= array.shape[i];
    }
    for_each_block(box, block_, [&](const Int3& place, const Box& part) {
      for (size_t i = 0; i < index.size(); ++i) {
        if (image_.axes[i].role != StoredAxis::channel) index[i] = place[image_.axes[i].role];
      }
      copy(cache_.get(index, [&] { return zarr::read_chunk(array, index, table_); }), channel_offset, part,
           box, values);
    });
  }

 private:
  void copy(const Block& chunk, int64_t offset, const Box& part, const Box& box, float* values) const {
    for_each_row(part, [&](int64_t d, int64_t h) {
      float* row = values + offset_in(box, {d, h, part.low[2]});
      if (!chunk.data) {
        std::fill_n(row, part.size()[2], image_.array.fill);
        return;
      }
      const int64_t first = d % block_[0] * block_strides_[0] + h % block_[1] * block_strides_[1] +
                            part.low[2] % block_[2] * block_strides_[2];
      decode_samples(image_.array.encoding, &chunk.data[offset + first], block_strides_[2], part.size()[2],
                     row);
    });
  }

  fs::path path_;
  zarr::Image image_;
  VolumeInfo info_;
  zarr::Index strides_;  // In bytes, inside a chunk.
  Int3 block_{1, 1, 1};
  Int3 block_strides_{};
  BlockCache cache_;
  zarr::ShardTable table_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_zarr(const fs::path& path) { return std::make_unique<ZarrReader>(path); }

}  // namespace shardseg::io
