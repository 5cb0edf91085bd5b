#pragma once

#include "kernels/cpu/isa/product.h"
#include "kernels/cpu/launch.h"
#include "kernels/ops/depthwise.h"

// The depthwise ops, a row at a time. Which rows a row reads is worked out once, the type is fixed at compile
// time, and each value that is loaded serves several products.

namespace shardseg::kernels::cpu {
namespace {

/// The rows of voxels that one row of results reads.
struct SourceRows {
  static constexpr int kMost = kMostKernel * kMostKernel;

  int count = 0;
  int64_t offsets[kMost];
  const float* weights[kMost];

  SHARDSEG_HD SourceRows(const Depthwise& op, const Site& at) {
    for (int i = 0; i < op.taps.kernel[0]; ++i) {
      const int d = op.taps.source(0, at.d, i);
      for (int j = 0; d >= 0 && j < op.taps.kernel[1]; ++j) {
        const int h = op.taps.source(1, at.h, j);
        if (h < 0) continue;
        offsets[count] = voxel_offset(op.from, {at.n, d, h, 0, 0});
        weights[count++] = op.weights_of(i * op.taps.kernel[1] + j, 0);
      }
    }
  }
};

constexpr int kSlide = 8;

/// kSlide adjacent results, whose first reads from `first` on. Unless kInside, some lie past an end of the
/// row.
template <class W, DType kType, int kKernel, bool kInside>
SHARDSEG_HD void slide(const Depthwise& op, const SourceRows& rows, const Site& at, int64_t first) {
  const int64_t step = op.from.stride[2];
  const int64_t tap_step = op.taps.from_coarse ? -op.domain.channels : op.domain.channels;
  const int64_t first_tap = (op.taps.from_coarse ? (kKernel - 1) * op.domain.channels : 0) + at.c;
  W sums[kSlide] = {};
  for (int row = 0; row < rows.count; ++row) {
    W weights[kKernel];
#pragma GCC unroll 8
    for (int k = 0; k < kKernel; ++k) weights[k] = W::load(rows.weights[row] + first_tap + k * tap_step);
    int64_t offset = rows.offsets[row] + first * step + at.c;
#pragma GCC unroll 16
    for (int i = 0; i < kSlide + kKernel - 1; ++i, offset += step) {
      if (!kInside && static_cast<uint64_t>(first + i) >= static_cast<uint64_t>(op.taps.source_size[2]))
        continue;
      const W x = W::load({op.from.data, kType}, offset);
#pragma GCC unroll 8
      for (int k = 0; k < kKernel; ++k) {
        if (i - k >= 0 && i - k < kSlide) sums[i - k] += x * weights[k];
      }
    }
  }
  const int64_t target = voxel_offset(op.to, at) + at.c;
#pragma GCC unroll 8
  for (int i = 0; i < kSlide; ++i) {
    if (kInside || at.w + i < op.domain.size[2])
      sums[i].store({op.to.data, kType}, target + i * op.to.stride[2]);
  }
}

template <class W, DType kType, int kKernel>
__attribute__((flatten, noinline)) void slide_along(const Depthwise op, const SourceRows& rows, Site at) {
  // From the coarse side, a window of stride 1 is the mirrored one.
  const int64_t shift = op.taps.from_coarse ? kKernel - 1 - op.taps.shift[2] : op.taps.shift[2];
  for (; at.w < op.domain.size[2]; at.w += kSlide) {
    const int64_t first = at.w - shift;
    const bool inside = first >= 0 && first + kSlide + kKernel - 1 <= op.taps.source_size[2] &&
                        at.w + kSlide <= op.domain.size[2];
    for (at.c = 0; at.c < op.domain.channels; at.c += W::kLanes) {
      inside ? slide<W, kType, kKernel, true>(op, rows, at, first)
             : slide<W, kType, kKernel, false>(op, rows, at, first);
    }
  }
}

/// Any stride and dilation. Several vectors of channels keep the multipliers busy.
template <class W, DType kType, int kVectors>
__attribute__((flatten, noinline)) void step_along(const Depthwise op, const SourceRows& rows, Site at) {
  for (; at.w < op.domain.size[2]; ++at.w) {
    int sources[kMostKernel];
    for (int k = 0; k < op.taps.kernel[2]; ++k) sources[k] = op.taps.source(2, at.w, k);
    for (int64_t c = 0; c < op.domain.channels; c += kVectors * W::kLanes) {
      W sums[kVectors] = {};
      for (int k = 0; k < op.taps.kernel[2]; ++k) {
        for (int row = 0; sources[k] >= 0 && row < rows.count; ++row) {
          const int64_t offset = rows.offsets[row] + sources[k] * op.from.stride[2] + c;
          const float* weights = rows.weights[row] + k * op.domain.channels + c;
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v)
            sums[v] +=
                W::load({op.from.data, kType}, offset + v * W::kLanes) * W::load(weights + v * W::kLanes);
        }
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[v].store({op.to.data, kType}, voxel_offset(op.to, at) + c + v * W::kLanes);
    }
  }
}

SHARDSEG_HD Site row_site(const Int3& size, int64_t row) {
  return {row / size[1] / size[0], row / size[1] % size[0], row % size[1], 0, 0};
}

template <class W, DType kType>
SHARDSEG_HD auto row_kernel(const Depthwise& op) {
  const int64_t sliding = op.taps.stride[2] == 1 && op.taps.dilation[2] == 1 ? op.taps.kernel[2] : 0;
  if (sliding == 3) return slide_along<W, kType, 3>;
  if (sliding == 5) return slide_along<W, kType, 5>;
  if (sliding == 7) return slide_along<W, kType, 7>;
  return op.domain.channels % (4 * W::kLanes) == 0 ? step_along<W, kType, 4> : step_along<W, kType, 1>;
}

template <class W>
void run(const Depthwise& op, double* /*scratch*/) {
  void (*along)(Depthwise, const SourceRows&, Site) = nullptr;
  with_type(op.to.type, [&]<DType kType> { along = row_kernel<W, kType>(op); });
  const int64_t rows = op.domain.samples * op.domain.size[0] * op.domain.size[1];
#pragma omp parallel for schedule(static)
  for (int64_t row = 0; row < rows; ++row) {
    const Site at = row_site(op.domain.size, row);
    along(op, SourceRows(op, at), at);
  }
}

/// Adds one coarse row's products with one fine row, for the run of taps from `first_tap` on.
template <class W, DType kType, int kVectors>
__attribute__((flatten, noinline)) void sum_along(const DepthwiseSums& op, int64_t coarse_row,
                                                  int64_t fine_row, int64_t first_tap, float* totals) {
  const View coarse{op.coarse.data, kType, 0, op.coarse.stride};
  const View fine{op.fine.data, kType, 0, op.fine.stride};
  const int64_t channels = op.domain.channels;
  const int64_t width = op.domain.size[2];
  const int64_t stride = op.taps.stride[2];
  const int64_t dilation = op.taps.dilation[2];
  const int64_t shift = first_tap * dilation - op.taps.shift[2];
  const int64_t taps = least(kTapRun, op.taps.kernel[2] - first_tap);
  const auto fine_width = static_cast<uint64_t>(op.taps.source_size[2]);
  for (int64_t c = 0; c < channels; c += kVectors * W::kLanes) {
    W sums[kTapRun][kVectors] = {};
    for (int64_t w = 0; w < width; ++w) {
      W factors[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        factors[v] = W::load(coarse, coarse_row + w * coarse.stride[2] + c + v * W::kLanes);
#pragma GCC unroll 4
      for (int k = 0; k < kTapRun; ++k) {
        const int64_t source = w * stride + shift + k * dilation;
        if (k >= taps || static_cast<uint64_t>(source) >= fine_width) continue;
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[k][v] += factors[v] * W::load(fine, fine_row + source * fine.stride[2] + c + v * W::kLanes);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kTapRun * kVectors; ++i) {
      float* total = totals + i / kVectors * channels + c + i % kVectors * W::kLanes;
      (W::load(total) + sums[i / kVectors][i % kVectors]).store(total);
    }
  }
}

/// The parts depend on the domain only, so the sums don't depend on the number of threads. Each takes as many
/// runs of taps at once as the scratch has room for, since they read the same voxels.
template <class W>
void run(const DepthwiseSums& op, double* scratch) {
  constexpr int64_t kMostRowParts = 64;
  constexpr int64_t kRoom = 2 * kReductionScratch;
  void (*along)(const DepthwiseSums&, int64_t, int64_t, int64_t, float*) = nullptr;
  with_type(op.coarse.type, [&]<DType kType> {
    along = op.domain.channels % (2 * W::kLanes) == 0 ? sum_along<W, kType, 2> : sum_along<W, kType, 1>;
  });
  float* const totals = reinterpret_cast<float*>(scratch);
  const int64_t rows = op.samples * op.domain.size[0] * op.domain.size[1];
  const int64_t run_width = kTapRun * op.domain.channels;
  const int64_t parts = least((rows + 15) / 16, least(kMostRowParts, kRoom / run_width));
  const int64_t at_once = kRoom / most(parts * run_width, 1);
  for (int64_t first = 0; first < op.domain.samples; first += at_once) {
    const int64_t runs = least(at_once, op.domain.samples - first);
    const int64_t width = runs * run_width;
#pragma omp parallel for schedule(static) if (parts > 1)
    for (int64_t part = 0; part < parts; ++part) {
      __builtin_memset(totals + part * width, 0, width * sizeof(float));
      for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row) {
        const Site at = row_site(op.domain.size, row);
        for (int64_t i = 0; i < runs; ++i) {
          const Int3 tap = op.tap_of(first + i);
          const int d = op.taps.source(0, at.d, static_cast<int>(tap[0]));
          const int h = op.taps.source(1, at.h, static_cast<int>(tap[1]));
          if (d < 0 || h < 0) continue;
          along(op, voxel_offset(op.coarse, at), voxel_offset(op.fine, {at.n, d, h, 0, 0}), tap[2],
                totals + part * width + i * run_width);
        }
      }
    }
    for (int64_t i = 0; i < width; i += W::kLanes) {
      W total = 0.F;
      for (int64_t part = 0; part < parts; ++part) total += W::load(totals + part * width + i);
      total.store(op.sums + first * run_width + i);
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
