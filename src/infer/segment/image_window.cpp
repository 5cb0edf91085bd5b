#include "infer/segment/image_window.h"

namespace shardseg::infer {

ImageWindow::Slab ImageWindow::read(const Box& box) const {
  Slab slab{box, std::vector<float>(box.voxels() * source_.channels())};
  source_.read(box, slab.values.data());
  return slab;
}

Box ImageWindow::missing_of(const Box& box) const {
  return slabs_.empty() ? box : box.planes(std::max(slabs_.back().box.high[0], box.low[0]), box.high[0]);
}

void ImageWindow::cover(const Box& box) {
  const auto is_useful = [&](const Box& held) {
    return held.planes(0, 1) == box.planes(0, 1) && held.low[0] <= box.low[0] && box.low[0] < held.high[0];
  };
  if (arriving_.valid() && ahead_.low[0] < box.high[0] && ahead_.planes(0, 1) == box.planes(0, 1) &&
      !slabs_.empty() && slabs_.front().box.low[0] <= box.low[0]) {
    slabs_.push_back(arriving_.get());
  }
  while (!slabs_.empty() && !is_useful(slabs_.front().box)) slabs_.pop_front();
  if (slabs_.empty()) arriving_ = {};
  if (const Box missing = missing_of(box); !missing.empty()) slabs_.push_back(read(missing));
}

void ImageWindow::read_ahead(const Box& box) {
  if (arriving_.valid() || missing_of(box).empty()) return;
  ahead_ = missing_of(box);
  arriving_ = std::async(std::launch::async, [this] { return read(ahead_); });
}

void ImageWindow::cut(const Box& box, const Flips& flips, float* to) const {
  const int64_t width = box.size()[2];
  const int64_t channels = source_.channels();
  const int64_t step = flips[2] ? -channels : channels;
  for (const Slab& slab : slabs_) {
    for_each_block(slab.box.intersect(box), {1, 1, width}, [&](const Box& row) {
      const Int3 target =
          per_axis([&](int a) { return flips[a] ? box.low[a] + box.high[a] - 1 - row.low[a] : row.low[a]; });
      for (int64_t c = 0; c < channels; ++c) {
        const float* first = &slab.values[c * slab.box.voxels() + offset_in(slab.box, row.low)];
        float* out = to + offset_in(box, target) * channels + c;
        for (int64_t w = 0; w < width; ++w) out[w * step] = first[w];
      }
    });
  }
}

}  // namespace shardseg::infer
