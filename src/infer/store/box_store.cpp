#include "infer/store/box_store.h"

#include <cstring>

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
  add_piece({box, spill_.append(values, box.voxels() * channels_ * sizeof(T))});
}

template <class T>
std::vector<T> BoxStore<T>::read(const Box& box, int64_t channel, T elsewhere) const {
  std::vector<T> values(box.voxels(), elsewhere);
  std::vector<T> rows;
  std::vector<size_t> near;
  for (auto layer = layers_.lower_bound(layer_of(box.low[0]));
       layer != layers_.upper_bound(layer_of(std::max(box.low[0], box.high[0] - 1))); ++layer) {
    near.insert(near.end(), layer->second.begin(), layer->second.end());
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());
  for (const size_t index : near) {
    const Piece& piece = pieces_[index];
    Box wanted = piece.box.intersect(box);
    if (wanted.empty()) continue;
    // Whole rows are read, since they adjoin on the disk. So do whole planes.
    wanted.low[2] = piece.box.low[2];
    wanted.high[2] = piece.box.high[2];
    Int3 run = wanted.size();
    if (run[1] < piece.box.size()[1]) run[0] = 1;
    rows.resize(product(run));
    for_each_block(wanted, run, [&](const Box& part) {
      const int64_t first = channel * piece.box.voxels() + offset_in(piece.box, part.low);
      spill_.read(piece.extent.offset + first * sizeof(T), rows.data(), rows.size() * sizeof(T));
      copy_overlap(part, rows.data(), box, values.data());
    });
  }
  return values;
}

template <class T>
void BoxStore<T>::gather(const Group& group) {
  const std::vector<size_t> counts = group.all_gather_value(pieces_.size());
  for (int source = 1; source < group.size(); ++source) {
    for (size_t i = 0; i < counts[source]; ++i) {
      std::string message;
      if (group.rank() == source) {
        const Piece& piece = pieces_[i];
        message.resize(sizeof(Box) + piece.extent.bytes);
        std::memcpy(message.data(), &piece.box, sizeof(Box));
        spill_.read(piece.extent.offset, message.data() + sizeof(Box), piece.extent.bytes);
      }
      message = group.broadcast(std::move(message), source);
      if (!group.is_root()) continue;
      Box box;
      std::memcpy(&box, message.data(), sizeof(Box));
      add_piece({box, spill_.append(message.data() + sizeof(Box), message.size() - sizeof(Box))});
    }
  }
}

template class BoxStore<int16_t>;
template class BoxStore<float>;

}  // namespace shardseg::infer
