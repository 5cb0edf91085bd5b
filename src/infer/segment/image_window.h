#pragma once

#include <deque>
#include <future>

#include "data/preprocess/prepared_case.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {

/// The part of a case that the tiles at hand read. It slides along D, so each voxel is prepared once, however
/// many tiles share it.
class ImageWindow {
 public:
  explicit ImageWindow(data::PreparedCase& source) : source_(source) {}

  void cover(const Box& box);
  /// Starts to read what `cover` will lack of that box, on another thread.
  void read_ahead(const Box& box);
  /// Copies a covered box as [D][H][W][channel], mirrored along `flips`.
  void cut(const Box& box, const Flips& flips, float* to) const;

 private:
  struct Slab {
    Box box;
    std::vector<float> values;
  };

  Slab read(const Box& box) const;
  Box missing_of(const Box& box) const;

  data::PreparedCase& source_;
  std::deque<Slab> slabs_;
  Box ahead_;
  std::future<Slab> arriving_;
};

}  // namespace shardseg::infer
