#include "io/arrays/chunked_reader.h"

#include "core/voxels.h"
#include "io/checks.h"

namespace shardseg::io {

int64_t chunk_bytes(const Index& chunk, SampleType type) {
  int64_t bytes = sample_bytes(type);
  for (const int64_t length : chunk) bytes = capped_product(bytes, length);
  return bytes;
}

ChunkedReader::ChunkedReader(fs::path path, VolumeInfo info, ChunkGrid grid)
    : path_(std::move(path)), grid_(std::move(grid)), info_(std::move(info)), strides_(grid_.axes.size()) {
  set_size(path_, grid_.axes, info_);
  check_block(path_, chunk_bytes(grid_.chunk, grid_.encoding.type));
  int64_t stride = sample_bytes(grid_.encoding.type);
  int64_t grids = 1;
  for (size_t i = grid_.axes.size(); i-- > 0;) {
    const size_t axis = grid_.order.empty() ? i : grid_.order[i];
    strides_[axis] = stride;
    if (const int role = grid_.axes[axis].role; role != StoredAxis::channel) {
      block_[role] = grid_.chunk[axis];
      block_strides_[role] = stride;
    } else {
      grids *= ceil_div(grid_.axes[axis].length, grid_.chunk[axis]);
    }
    stride *= grid_.chunk[axis];
  }
  cache_ = {block_, stride, Box::of_size(info_.shape).coarsen(block_).size(), grids, grid_.unpacking_bytes};
}

void ChunkedReader::read(const Box& box, int64_t channel, float* values) {
  check_box(path_, info_, box, channel);
  Index index(grid_.axes.size());
  int64_t channel_offset = 0;
  for (size_t i = index.size(); i-- > 0;) {
    if (grid_.axes[i].role != StoredAxis::channel) continue;
    const int64_t place = channel % grid_.axes[i].length;
    index[i] = place / grid_.chunk[i];
    channel_offset += place % grid_.chunk[i] * strides_[i];
    channel /= grid_.axes[i].length;
  }
  for_each_block(box, block_, [&](const Int3& place, const Box& part) {
    for (size_t i = 0; i < index.size(); ++i) {
      if (grid_.axes[i].role != StoredAxis::channel) index[i] = place[grid_.axes[i].role];
    }
    copy(cache_.get(index, [&] { return load(index); }), channel_offset, part, box, values);
  });
}

void ChunkedReader::copy(const Block& chunk, int64_t offset, const Box& part, const Box& box,
                         float* values) const {
  for_each_row(part, [&](int64_t d, int64_t h) {
    float* row = values + offset_in(box, {d, h, part.low[2]});
    if (!chunk.data) {
      std::fill_n(row, part.size()[2], grid_.fill);
      return;
    }
    const int64_t first = d % block_[0] * block_strides_[0] + h % block_[1] * block_strides_[1] +
                          part.low[2] % block_[2] * block_strides_[2];
    decode_samples(grid_.encoding, &chunk.data[offset + first], block_strides_[2], part.size()[2], row);
  });
}

}  // namespace shardseg::io
