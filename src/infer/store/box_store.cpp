#include "infer/store/box_store.h"

#include <cstring>

#include "infer/store/boxes.h"

namespace shardseg::infer {

template <class T>
void BoxStore<T>::add(const Box& box, const T* values) {
  pieces_.push_back({box, spill_.append(values, box.voxels() * channels_ * sizeof(T))});
}

template <class T>
std::vector<T> BoxStore<T>::read(const Box& box, int64_t channel, T elsewhere) const {
  std::vector<T> values(box.voxels(), elsewhere);
  std::vector<T> rows;
  for (const Piece& piece : pieces_) {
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
      pieces_.push_back({box, spill_.append(message.data() + sizeof(Box), message.size() - sizeof(Box))});
    }
  }
}

template class BoxStore<int16_t>;
template class BoxStore<float>;

}  // namespace shardseg::infer
