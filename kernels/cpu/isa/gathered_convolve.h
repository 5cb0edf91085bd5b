#pragma once

#include "kernels/cpu/isa/gathered_rows.h"

namespace shardseg::kernels::cpu {
namespace {

constexpr int64_t kBlockVoxels = 64;

/// The forward direction and the data gradient, on one thread. The gradient takes the input's voxels one
/// phase of the stride at a time, since those of a phase meet the same taps, and so no product is with a
/// zero.
///
/// Weights are packed as [tap][panel of results][source channel][result channel].
class BlockProduct {
 public:
  SHARDSEG_HD BlockProduct(const ConvShape& shape, bool forward, const ConvOperands& operands, int thread)
      : shape_(shape),
        forward_(forward),
        operands_(operands),
        sources_(forward ? shape.in_channels : shape.out_channels),
        results_(forward ? shape.out_channels : shape.in_channels),
        rows_(static_cast<float*>(operands.workspace) + thread * words(shape)),
        sums_(rows_ + sources_ / kLanes * kRunStride) {}

  SHARDSEG_HD static int64_t words(const ConvShape& shape) {
    return (shape.in_channels + shape.out_channels) / kLanes * kRunStride;
  }

  /// The places that blocks cover. For the gradient, each stands for a cell of `stride` voxels.
  SHARDSEG_HD static Int3 grid(const ConvShape& shape, bool forward) {
    const auto cells = [&](int a) { return (shape.input[a] + shape.stride[a] - 1) / shape.stride[a]; };
    return forward ? shape.output : Int3{cells(0), cells(1), cells(2)};
  }

  SHARDSEG_HD void run(int64_t first, int64_t count) {
    count_ = count;
    list_places(grid(shape_, forward_), first, count, places_);
    // The last rows of a product are not used, but leftovers there could be subnormal, and slow.
    if (count < kBlockVoxels) __builtin_memset(rows_, 0, words(shape_) * sizeof(float));
    if (forward_) return convolve();
    for (int64_t phase = 0; phase < count_of(shape_.stride); ++phase)
      take_back(unravel(phase, shape_.stride));
  }

 private:
  /// Rows are held as [run of channels][voxel][lane], so that they are a constant apart.
  static constexpr int64_t kRunStride = kBlockVoxels * kLanes + 16;

  SHARDSEG_HD void convolve() const {
    for (int64_t tap = 0; tap < count_of(shape_.kernel); ++tap) {
      add_tap(input_at_tap(shape_, operands_.input, unravel(tap, shape_.kernel)), tap, tap == 0);
    }
    write({operands_.output, shape_.output, results_});
  }

  SHARDSEG_HD void take_back(const Int3& phase) const {
    const Int3& stride = shape_.stride;
    // How far the output that a tap joins lies from the cell, in input voxels.
    const auto distance = [&](int a, int64_t tap) {
      return phase[a] + shape_.pad_low[a] - tap * shape_.dilation[a];
    };
    bool fresh = true;
    for (int64_t d = 0; d < shape_.kernel[0]; ++d) {
      for (int64_t h = 0; distance(0, d) % stride[0] == 0 && h < shape_.kernel[1]; ++h) {
        for (int64_t w = 0; distance(1, h) % stride[1] == 0 && w < shape_.kernel[2]; ++w) {
          if (distance(2, w) % stride[2] != 0) continue;
          const Int3 shift{distance(0, d) / stride[0], distance(1, h) / stride[1],
                           distance(2, w) / stride[2]};
          add_tap({operands_.output, shape_.output, sources_, {1, 1, 1}, shift},
                  (d * shape_.kernel[1] + h) * shape_.kernel[2] + w, fresh);
          fresh = false;
        }
      }
    }
    if (fresh) __builtin_memset(sums_, 0, kBlockVoxels * results_ * sizeof(float));
    write({operands_.input, shape_.input, results_, stride, phase});
  }

  SHARDSEG_HD void add_tap(const Lattice& source, int64_t tap, bool fresh) const {
    gather(shape_.type, source, places_, count_, rows_, kLanes, kRunStride);
    const Word* weights = static_cast<const Word*>(operands_.weights) + tap * sources_ * results_;
    if (panel_vectors(results_) == 2) return multiply<2>(weights, fresh);
    multiply<1>(weights, fresh);
  }

  template <int kVectors>
  __attribute__((flatten, noinline)) void multiply(const Word* panel, bool fresh) const {
    constexpr int kColumns = kVectors * kLanes;
    const int64_t runs = sources_ / kLanes;
    const int64_t results = results_;
    const int64_t count = count_;
    const Word* const rows = reinterpret_cast<const Word*>(rows_);
    float* const totals = sums_;
    for (int64_t k = 0; k < results; k += kColumns, panel += runs * kLanes * kColumns) {
      for (int64_t row = 0; row < count; row += Sums<kVectors>::kRows) {
        Sums<kVectors> sums;
        sums.clear();
        sums.add_runs(rows + row * kLanes, kRunStride, panel, runs);
        if (!fresh) sums.add(totals + row * results + k, results);
        sums.store(totals + row * results + k, results);
      }
    }
  }

  template <DType kType>
  __attribute__((flatten, noinline)) void write_as(const Lattice to) const {
    const float* row = sums_;
    for (int64_t i = 0; i < count_; ++i, row += to.channels) {
      const int64_t offset = to.offset(places_[i]);
      for (int64_t k = 0; offset >= 0 && k < to.channels; k += kLanes)
        V::load(row + k).store({to.data, kType}, offset + k);
    }
  }

  SHARDSEG_HD void write(const Lattice& to) const {
    with_type(shape_.type, [&]<DType kType> { write_as<kType>(to); });
  }

  ConvShape shape_;
  bool forward_;
  ConvOperands operands_;
  int64_t sources_;  // Channels.
  int64_t results_;
  float* rows_;
  float* sums_;
  int64_t count_ = 0;
  Place places_[kBlockVoxels];
};

/// No sum depends on who computes it.
inline void convolve(const ConvShape& shape, bool forward, int threads, const ConvOperands& operands) {
  const int64_t places = shape.samples * count_of(BlockProduct::grid(shape, forward));
#pragma omp parallel for schedule(static)
  for (int thread = 0; thread < threads; ++thread) {
    BlockProduct product(shape, forward, operands, thread);
    const int64_t end = places * (thread + 1) / threads;
    for (int64_t at = places * thread / threads; at < end; at += kBlockVoxels)
      product.run(at, least(kBlockVoxels, end - at));
  }
}

inline void pack_panels(const ConvShape& shape, bool forward, const float* weights, float* packed) {
  const int64_t taps = count_of(shape.kernel);
  const int64_t sources = forward ? shape.in_channels : shape.out_channels;
  const int64_t results = forward ? shape.out_channels : shape.in_channels;
  const int64_t columns = panel_vectors(results) * kLanes;
  const int64_t filter = taps * shape.in_channels;
#pragma omp parallel for collapse(2) schedule(static)
  for (int64_t k = 0; k < results; k += kLanes) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* from = weights + tap * shape.in_channels;
      float* to = packed + (tap * results + k / columns * columns) * sources + k % columns;
      for (int64_t c = 0; c < sources; ++c) {
        const V row = forward ? V::generate([&](int lane) { return from[(k + lane) * filter + c]; })
                              : V::load(from + c * filter + k);
        rounded(row, shape.type).store(to + c * columns);
      }
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
