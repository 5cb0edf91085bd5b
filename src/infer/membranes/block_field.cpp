#include "infer/membranes/block_field.h"

#include <cmath>
#include <numeric>

namespace shardseg::infer {

template <class Combine>
void BlockField::combine_into(BlockField& result, int axis, int64_t reach, Beyond beyond,
                              Combine combine) const {
  const Int3 size = box.size();
  const int64_t length = size[axis];
  const int64_t inner = product(per_axis([&](int a) { return a > axis ? size[a] : 1; }));
  const auto run = [&](float* to, const float* from, int64_t count, int64_t tap) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) to[i] = combine(to[i], from[i], tap);
  };
  for (int64_t start = 0; start < box.voxels(); start += length * inner) {
    float* to = &result.values[start];
    const float* from = &values[start];
    for (int64_t step = -reach; step <= reach; ++step) {
      const int64_t first = std::clamp<int64_t>(-step, 0, length);
      const int64_t end = std::clamp(length - step, first, length);
      if (first < end)
        run(to + first * inner, from + (first + step) * inner, (end - first) * inner, reach + step);
      for (int64_t i = step < 0 ? 0 : end; beyond == Beyond::mirrored && i < (step < 0 ? first : length);
           ++i) {
        const int64_t folded = (i + step) - floor_div(i + step, 2 * length) * 2 * length;
        run(to + i * inner, from + std::min(folded, 2 * length - 1 - folded) * inner, inner, reach + step);
      }
    }
  }
}

BlockField BlockField::filtered(int axis, const std::vector<float>& taps, Beyond beyond) const {
  BlockField result(box);
  combine_into(
      result, axis, std::ssize(taps) / 2, beyond,
      [weights = taps.data()](float sum, float value, int64_t tap) { return sum + weights[tap] * value; });
  return result;
}

BlockField BlockField::blurred(double sigma, int64_t reach, Beyond beyond) const {
  std::vector<float> taps;
  for (int64_t step = -reach; step <= reach; ++step)
    taps.push_back(static_cast<float>(std::exp(-0.5 * std::pow(static_cast<double>(step) / sigma, 2))));
  const float total = std::accumulate(taps.begin(), taps.end(), 0.F);
  for (float& tap : taps) tap /= total;
  return filtered(0, taps, beyond).filtered(1, taps, beyond).filtered(2, taps, beyond);
}

template <class Combine>
BlockField BlockField::extreme(Combine combine) const {
  BlockField result = *this;
  for (int a = 0; a < 3; ++a) BlockField(result).combine_into(result, a, 1, Beyond::zero, combine);
  return result;
}

BlockField BlockField::eroded() const {
  return extreme([](float one, float other, int64_t /*tap*/) { return std::min(one, other); });
}

BlockField BlockField::dilated() const {
  return extreme([](float one, float other, int64_t /*tap*/) { return std::max(one, other); });
}

}  // namespace shardseg::infer
