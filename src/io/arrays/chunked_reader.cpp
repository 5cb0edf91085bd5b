#include "io/arrays/chunked_reader.h"

#include <set>

#include "core/parallel.h"
#include "core/stop.h"
#include "core/voxels.h"
#include "io/checks.h"
#include "io/objects.h"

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
  constexpr int64_t kBytesInFlight = 16 << 20;
  loads_at_once_ = std::clamp<size_t>(kBytesInFlight / stride, 1, parallel_requests(path_));
  // An answer is held once more than a file's bytes are.
  const int64_t in_flight =
      is_url(path_) ? loads_at_once_ * (grid_.unpacking_bytes + 2 * stride) : grid_.unpacking_bytes;
  cache_ = {block_, stride,    Box::of_size(info_.shape).coarsen(block_).size(),
            grids,  in_flight, is_url(path_)};
}

Index ChunkedReader::first_chunk_of(int64_t channel, int64_t& offset) const {
  Index index(grid_.axes.size());
  for (size_t i = index.size(); i-- > 0;) {
    if (grid_.axes[i].role != StoredAxis::channel) continue;
    const int64_t place = channel % grid_.axes[i].length;
    index[i] = place / grid_.chunk[i];
    offset += place % grid_.chunk[i] * strides_[i];
    channel /= grid_.axes[i].length;
  }
  return index;
}

Index ChunkedReader::at_place(Index index, const Int3& place) const {
  for (size_t i = 0; i < index.size(); ++i) {
    if (grid_.axes[i].role != StoredAxis::channel) index[i] = place[grid_.axes[i].role];
  }
  return index;
}

void ChunkedReader::read(const Box& box, int64_t channel, float* values) { read_as(box, channel, values); }
void ChunkedReader::read_ids(const Box& box, int64_t channel, int64_t* ids) { read_as(box, channel, ids); }

template <class T>
void ChunkedReader::read_as(const Box& box, int64_t channel, T* values) {
  check_box(path_, info_, box, channel);
  int64_t offset = 0;
  const Index first = first_chunk_of(channel, offset);
  std::vector<std::pair<Index, Box>> wanted;
  const auto load_wanted = [&] {
    std::vector<Block> loaded(wanted.size());
    in_parallel(wanted.size(), loads_at_once_, [&](size_t i) { loaded[i] = load(wanted[i].first); });
    for (size_t i = 0; i < wanted.size(); ++i)
      copy(cache_.get(wanted[i].first, [&] { return std::move(loaded[i]); }), offset, wanted[i].second, box,
           values);
    wanted.clear();
  };
  for_each_block(box, block_, [&](const Int3& place, const Box& part) {
    const Index index = at_place(first, place);
    if (loads_at_once_ == 1 || cache_.holds(index))
      return copy(cache_.get(index, [&] { return load(index); }), offset, part, box, values);
    wanted.emplace_back(index, part);
    if (wanted.size() == loads_at_once_) load_wanted();
  });
  load_wanted();
}

std::optional<float> ChunkedReader::fill() const {
  return storage().empty() ? std::nullopt : std::optional(grid_.fill);
}

std::vector<bool> ChunkedReader::stores(const std::vector<Box>& boxes) {
  constexpr size_t kAskedAtOnce = 4096;
  if (!fill()) return VolumeReader::stores(boxes);
  std::set<Index> channel_chunks;
  for (int64_t channel = 0, offset = 0; channel < info_.channels; ++channel)
    channel_chunks.insert(first_chunk_of(channel, offset));
  std::vector<bool> stored(boxes.size());
  std::vector<Index> indices;
  std::vector<size_t> owners;
  const auto ask = [&] {
    stop_if_requested();
    const std::vector<bool> found = have(indices);
    for (size_t i = 0; i < found.size(); ++i) stored[owners[i]] = stored[owners[i]] || found[i];
    indices.clear();
    owners.clear();
  };
  for (const Index& first : channel_chunks) {
    for (size_t b = 0; b < boxes.size(); ++b) {
      for_each_voxel(boxes[b].coarsen(block_), [&](const Int3& place) {
        if (stored[b]) return;
        indices.push_back(at_place(first, place));
        owners.push_back(b);
        if (indices.size() == kAskedAtOnce) ask();
      });
    }
    ask();
  }
  return stored;
}

template <class T>
void ChunkedReader::copy(const Block& chunk, int64_t offset, const Box& part, const Box& box,
                         T* values) const {
  for_each_row(part, [&](int64_t d, int64_t h) {
    T* row = values + offset_in(box, {d, h, part.low[2]});
    if (!chunk.data) {
      if constexpr (std::is_same_v<T, float>) {
        std::fill_n(row, part.size()[2], grid_.fill);
      } else {
        std::fill_n(row, part.size()[2], grid_.whole_fill ? *grid_.whole_fill : whole_id(grid_.fill));
      }
      return;
    }
    const int64_t first = d % block_[0] * block_strides_[0] + h % block_[1] * block_strides_[1] +
                          part.low[2] % block_[2] * block_strides_[2];
    decode_samples(grid_.encoding, &chunk.data[offset + first], block_strides_[2], part.size()[2], row);
  });
}

}  // namespace shardseg::io
