#include "infer/store/box_store.h"

#include <cstring>

#include "dist/job/agree.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {

namespace {

constexpr int64_t kLayerPlanes = 4;

int64_t layer_of(int64_t plane) { return std::max<int64_t>(plane, 0) / kLayerPlanes; }

}  // namespace

template <class T>
void BoxStore<T>::add_piece(const Piece& piece) {
  for (int64_t layer = layer_of(piece.box.low[0]); layer <= layer_of(piece.box.high[0] - 1); ++layer) {
    layers_[layer].push_back(pieces_.size());
  }
  pieces_.push_back(piece);
}

template <class T>
void BoxStore<T>::add(const Box& box, const T* values) {
  if (std::is_integral_v<T> &&
      std::count(values, values + box.voxels() * channels_, T{}) == box.voxels() * channels_)
    return;
  add_piece({box, spill_.append(values, box.voxels() * channels_ * sizeof(T))});
}

template <class T>
void BoxStore<T>::add_channel(const Box& box, int64_t channel, const T* values) {
  add_piece({box, spill_.append(values, box.voxels() * sizeof(T)), channel});
}

template <class T>
std::vector<size_t> BoxStore<T>::pieces_in(const Box& box) const {
  std::vector<size_t> near;
  for (auto layer = layers_.lower_bound(layer_of(box.low[0]));
       layer != layers_.upper_bound(layer_of(std::max(box.low[0], box.high[0] - 1))); ++layer) {
    std::ranges::copy_if(layer->second, std::back_inserter(near),
                         [&](size_t index) { return !pieces_[index].box.intersect(box).empty(); });
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());
  return near;
}

template <class T>
std::vector<T> BoxStore<T>::read(const Box& box, int64_t channel, T elsewhere) const {
  std::vector<T> values(box.voxels(), elsewhere);
  std::vector<T> rows;
  for (const size_t index : pieces_in(box)) {
    const Piece& piece = pieces_[index];
    if (piece.channel.value_or(channel) != channel) continue;
    Box wanted = piece.box.intersect(box);
    // Whole rows are read, since they adjoin on the disk. So do whole planes.
    wanted.low[2] = piece.box.low[2];
    wanted.high[2] = piece.box.high[2];
    Int3 run = wanted.size();
    if (run[1] < piece.box.size()[1]) run[0] = 1;
    rows.resize(product(run));
    for_each_block(wanted, run, [&](const Box& part) {
      const int64_t first =
          (piece.channel ? 0 : channel * piece.box.voxels()) + offset_in(piece.box, part.low);
      spill_.read(piece.extent.offset + first * sizeof(T), rows.data(), rows.size() * sizeof(T));
      copy_overlap(part, rows.data(), box, values.data());
    });
  }
  return values;
}

template <class T>
void BoxStore<T>::gather(const Group& group, const Box& wanted) {
  const bool others_want = dist::on_any_rank(group, !group.is_root() && !wanted.empty());
  const std::vector<size_t> counts = group.all_gather_value(pieces_.size());
  for (int source = others_want ? 0 : 1; source < group.size(); ++source) {
    for (size_t i = 0; i < counts[source]; ++i) {
      std::string message;
      if (group.rank() == source) {
        const Piece& piece = pieces_[i];
        message.resize(sizeof(Box) + piece.extent.bytes);
        std::memcpy(message.data(), &piece.box, sizeof(Box));
        spill_.read(piece.extent.offset, message.data() + sizeof(Box), piece.extent.bytes);
      }
      message = group.broadcast(std::move(message), source);
      Box box;
      std::memcpy(&box, message.data(), sizeof(Box));
      if (group.rank() == source || (!group.is_root() && box.intersect(wanted).empty())) continue;
      add_piece({box, spill_.append(message.data() + sizeof(Box), message.size() - sizeof(Box))});
    }
  }
}

template class BoxStore<int16_t>;
template class BoxStore<float>;

}  // namespace shardseg::infer
