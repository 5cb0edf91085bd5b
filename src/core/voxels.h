#pragma once

#include "shardseg/box.h"

namespace shardseg {

/// Where a voxel lies in the packed values of a box.
constexpr int64_t offset_in(const Box& box, const Int3& voxel) {
  return ((voxel[0] - box.low[0]) * (box.high[1] - box.low[1]) + voxel[1] - box.low[1]) *
             (box.high[2] - box.low[2]) +
         voxel[2] - box.low[2];
}

/// Calls visit(d, h) in the order of memory.
template <class F>
void for_each_row(const Box& box, F visit) {
  if (box.empty()) return;
  for (int64_t d = box.low[0]; d < box.high[0]; ++d) {
    for (int64_t h = box.low[1]; h < box.high[1]; ++h) visit(d, h);
  }
}

template <class F>
void for_each_voxel(const Box& box, F visit) {
  for_each_row(box, [&](int64_t d, int64_t h) {
    for (int64_t w = box.low[2]; w < box.high[2]; ++w) visit(Int3{d, h, w});
  });
}

}  // namespace shardseg
