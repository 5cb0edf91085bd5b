#include "infer/segment/wanted.h"

namespace shardseg::infer {

bool Wanted::any(const Box& box) {
  const Box inside = box.intersect(region);
  return !inside.empty() && (!stored || stored->any(inside)) && (!mask || mask->any(inside));
}

std::vector<uint8_t> Wanted::flags(const Box& box) {
  std::vector<uint8_t> wanted;
  if (stored) {
    stored->each_run(box, false, [&](const Box& run) {
      wanted.resize(box.voxels(), 1);
      const Box missing = run.intersect(box);
      for_each_row(missing, [&](int64_t d, int64_t h) {
        std::fill_n(&wanted[offset_in(box, {d, h, missing.low[2]})], missing.size()[2], 0);
      });
    });
  }
  if (mask) {
    wanted.resize(box.voxels(), 1);
    mask->clear_outside(box, wanted.data());
  }
  return wanted;
}

}  // namespace shardseg::infer
