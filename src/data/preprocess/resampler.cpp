#include "data/preprocess/resampler.h"

#include <cmath>
#include <numbers>

#include "core/voxels.h"

namespace shardseg::data {
namespace {

constexpr int64_t kThinnestPiece = 16;  // Thinner ones would mostly read their neighbours' voxels.
constexpr int64_t kSplineReach = 11;    // Weights further out are below a millionth.

/// Keys' cubic, with a = -1/2.
double cubic(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/// The cubic spline through 1 at 0, and through 0 at all other whole numbers. Its coefficients are a
/// geometric series, so it needs no filter over the whole axis.
double spline(double x) {
  using std::numbers::sqrt3;
  double sum = 0;
  for (int offset = -1; offset <= 2; ++offset) {
    const double knot = std::floor(x) + offset;
    const double d = std::abs(x - knot);
    const double basis = d < 1 ? (d / 2 - 1) * d * d + 2.0 / 3 : std::pow(2 - d, 3) / 6;
    sum += sqrt3 * std::pow(sqrt3 - 2, std::abs(knot)) * basis;
  }
  return sum;
}

/// A tie goes to the first corner, so that the result does not depend on the labels' numbers.
template <class T>
T vote(const std::array<Blend, 3>& at, const Box& source, const T* classes) {
  std::array<T, 8> seen{};
  std::array<float, 8> weights{};
  int count = 0;
  for (int corner = 0; corner < 8; ++corner) {
    float weight = 1;
    Int3 voxel;
    for (int a = 0; a < 3; ++a) {
      const bool second = (corner >> a & 1) != 0;
      weight *= second ? at[a].weight : 1 - at[a].weight;
      voxel[a] = second ? at[a].second : at[a].first;
    }
    if (weight == 0) continue;
    seen[count] = classes[offset_in(source, voxel)];
    int slot = 0;
    while (seen[slot] != seen[count]) ++slot;
    weights[slot] += weight;
    count += slot == count ? 1 : 0;
  }
  return seen[std::max_element(weights.begin(), weights.end()) - weights.begin()];
}

}  // namespace

Resampler::Resampler(const CaseGrid& grid) : grid_(grid) {
  const bool is_cubic =
      grid.interpolation == Interpolation::smoothed || grid.interpolation == Interpolation::spline;
  for (int a = 0; a < 3; ++a) {
    const bool copies = grid.nearest[a] || !grid.resampled(a);
    taps_[a] = is_cubic && !copies ? cubic_taps(a) : blend_taps(a, copies ? 1 : 2);
  }
}

Resampler::Taps Resampler::blend_taps(int axis, int64_t count) const {
  const int64_t source_size = grid_.content_size(axis);
  Taps taps{std::min(count, source_size)};
  taps.weights.resize(grid_.shape[axis] * taps.count);
  for (int64_t i = 0; i < grid_.shape[axis]; ++i) {
    const Blend blend = grid_.to_content(axis, i);
    taps.first.push_back(std::min(blend.first, source_size - taps.count));
    taps.weights[i * taps.count + blend.first - taps.first[i]] += 1 - blend.weight;
    taps.weights[i * taps.count + blend.second - taps.first[i]] += blend.weight;
  }
  return taps;
}

Resampler::Taps Resampler::cubic_taps(int axis) const {
  const int64_t size = grid_.shape[axis];
  const int64_t source_size = grid_.content_size(axis);
  const bool smoothed = grid_.interpolation == Interpolation::smoothed;
  const double step = static_cast<double>(source_size) / static_cast<double>(size);
  const double width = std::max(step, 1.0);
  const int64_t reach = smoothed ? static_cast<int64_t>(std::ceil(2 * width)) : kSplineReach;
  Taps taps{std::min(2 * reach, source_size)};
  taps.weights.resize(size * taps.count);
  for (int64_t i = 0; i < size; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
    const int64_t low = static_cast<int64_t>(std::floor(centre)) - reach + 1;
    taps.first.push_back(std::clamp<int64_t>(low, 0, source_size - taps.count));
    const auto weight = [&](int64_t j) {
      const double distance = static_cast<double>(j) - centre;
      return smoothed ? cubic(distance / width) : spline(distance);
    };
    double total = 0;
    for (int64_t j = low; j < low + 2 * reach; ++j) total += weight(j);
    for (int64_t j = low; j < low + 2 * reach; ++j) {
      const int64_t inside = std::clamp<int64_t>(j, 0, source_size - 1);
      taps.weights[i * taps.count + inside - taps.first[i]] += static_cast<float>(weight(j) / total);
    }
  }
  return taps;
}

Box Resampler::source_box(const Box& box) const {
  return {per_axis([&](int a) { return taps_[a].first[box.low[a]]; }),
          per_axis([&](int a) { return taps_[a].first[box.high[a] - 1] + taps_[a].count; })};
}

Box Resampler::file_box(const Box& source) const {
  Box box;
  for (int a = 0; a < 3; ++a) {
    const int64_t f = grid_.axes[a];
    box.low[f] =
        grid_.flipped[a] ? grid_.content.high[f] - source.high[a] : grid_.content.low[f] + source.low[a];
    box.high[f] = box.low[f] + source.size()[a];
  }
  return box;
}

void Resampler::for_each_piece(const Box& box, int64_t channels,
                               const std::function<void(const Box&)>& visit) const {
  if (box.empty()) return;
  const Int3 size = box.size();
  const Int3 source = source_box(box).size();
  const int64_t largest_step = product(per_axis([&](int a) { return std::max(size[a], source[a]); }));
  if (channels * product(source) + 2 * largest_step <= kScratchValues || box.voxels() == 1) return visit(box);
  int axis = static_cast<int>(std::max_element(size.begin(), size.end()) - size.begin());
  for (int a = 0; a < 3; ++a) {
    if (size[a] > kThinnestPiece && grid_.axes[a] < grid_.axes[axis]) axis = a;
  }
  std::array<Box, 2> halves{box, box};
  halves[0].high[axis] = halves[1].low[axis] = box.low[axis] + size[axis] / 2;
  if (grid_.flipped[axis]) std::swap(halves[0], halves[1]);
  for (const Box& half : halves) for_each_piece(half, channels, visit);
}

template <class T>
void Resampler::orient(const T* file_values, const Box& source, std::vector<T>& oriented) const {
  const Int3 size = source.size();
  const Int3 file_size = file_box(source).size();
  const Int3 file_stride{file_size[1] * file_size[2], file_size[2], 1};
  Int3 stride;
  for (int a = 0; a < 3; ++a) {
    stride[a] = file_stride[grid_.axes[a]] * (grid_.flipped[a] ? -1 : 1);
    if (grid_.flipped[a]) file_values -= (size[a] - 1) * stride[a];
  }
  oriented.resize(source.voxels());
  T* out = oriented.data();
  for_each_row(Box::of_size(size), [&](int64_t d, int64_t h) {
    const T* row = file_values + d * stride[0] + h * stride[1];
    for (int64_t w = 0; w < size[2]; ++w) *out++ = row[w * stride[2]];
  });
}

void Resampler::filter(int axis, const Box& from, const Box& to, const float* in, float* out) const {
  const Taps& taps = taps_[axis];
  const Int3 size = from.size();
  const int64_t inner = product(per_axis([&](int a) { return a > axis ? size[a] : 1; }));
  for (const float* end = in + from.voxels(); in < end; in += size[axis] * inner) {
    for (int64_t i = to.low[axis]; i < to.high[axis]; ++i, out += inner) {
      const float* source = in + (taps.first[i] - from.low[axis]) * inner;
      const float* weights = &taps.weights[i * taps.count];
      if (inner == 1) {
        float sum = 0;
        for (int64_t t = 0; t < taps.count; ++t) sum += weights[t] * source[t];
        *out = sum;
        continue;
      }
      std::fill_n(out, inner, 0.0F);
      for (int64_t t = 0; t < taps.count; ++t) {
#pragma omp simd
        for (int64_t k = 0; k < inner; ++k) out[k] += weights[t] * source[t * inner + k];
      }
    }
  }
}

void Resampler::image(const Box& box, int64_t channels, const std::function<void(const Box&, float*)>& read,
                      float* values) const {
  std::vector<float> raw;
  std::vector<float> current;
  std::vector<float> next;
  for_each_piece(box.intersect(Box::of_size(grid_.shape)), channels, [&](const Box& piece) {
    const Box source = source_box(piece);
    raw.resize(channels * source.voxels());
    read(file_box(source), raw.data());
    for (int64_t c = 0; c < channels; ++c) {
      orient(raw.data() + c * source.voxels(), source, current);
      Box from = source;
      for (int a = 0; a < 3; ++a) {
        if (!grid_.resampled(a)) continue;
        Box to = from;
        to.low[a] = piece.low[a];
        to.high[a] = piece.high[a];
        next.resize(to.voxels());
        filter(a, from, to, current.data(), next.data());
        current.swap(next);
        from = to;
      }
      for_each_row(piece, [&](int64_t d, int64_t h) {
        const Int3 start{d, h, piece.low[2]};
        std::copy_n(&current[offset_in(piece, start)], piece.size()[2],
                    values + c * box.voxels() + offset_in(box, start));
      });
    }
  });
}

void Resampler::classes(const Box& box, const std::function<void(const Box&, int16_t*)>& read,
                        int16_t* classes) const {
  labels(box, read, classes);
}

void Resampler::ids(const Box& box, const std::function<void(const Box&, int64_t*)>& read,
                    int64_t* ids) const {
  labels(box, read, ids);
}

template <class T>
void Resampler::labels(const Box& box, const std::function<void(const Box&, T*)>& read, T* classes) const {
  const bool resampled = grid_.resampled(0) || grid_.resampled(1) || grid_.resampled(2);
  std::vector<T> raw;
  std::vector<T> oriented;
  for_each_piece(box.intersect(Box::of_size(grid_.shape)), 1, [&](const Box& piece) {
    const Box source = source_box(piece);
    raw.resize(source.voxels());
    read(file_box(source), raw.data());
    orient(raw.data(), source, oriented);
    std::vector<Blend> along_row;
    for (int64_t w = piece.low[2]; w < piece.high[2]; ++w) along_row.push_back(grid_.to_content(2, w));
    for_each_row(piece, [&](int64_t d, int64_t h) {
      T* out = classes + offset_in(box, {d, h, piece.low[2]});
      if (!resampled) {
        std::copy_n(&oriented[offset_in(source, {d, h, piece.low[2]})], along_row.size(), out);
        return;
      }
      std::array<Blend, 3> at{grid_.to_content(0, d), grid_.to_content(1, h)};
      for (const Blend& column : along_row) {
        at[2] = column;
        *out++ = vote(at, source, oriented.data());
      }
    });
  });
}

}  // namespace shardseg::data
