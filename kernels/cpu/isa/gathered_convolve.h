#pragma once

#include <omp.h>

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
        rows_(static_cast<Word*>(operands.workspace) + thread * words(shape)),
        sums_(reinterpret_cast<float*>(rows_ + most(sources_, kGatheredChannels) / kLanes * kRunStride)) {}

  SHARDSEG_HD static int64_t words(const ConvShape& shape) {
    return (shape.in_channels + shape.out_channels + kGatheredChannels) / kLanes * kRunStride * kPerWord;
  }

  /// The places that blocks cover. For the gradient, each stands for a cell of `stride` voxels.
  SHARDSEG_HD static Int3 grid(const ConvShape& shape, bool forward) {
    const auto cells = [&](int a) { return (shape.input[a] + shape.stride[a] - 1) / shape.stride[a]; };
    return forward ? shape.output : Int3{cells(0), cells(1), cells(2)};
  }

  SHARDSEG_HD void run(int64_t first, int64_t count) {
    places_.list(grid(shape_, forward_), first, count);
    // The last rows of a product are not used, but leftovers there could be subnormal, and slow.
    if (count < kBlockVoxels) __builtin_memset(rows_, 0, words(shape_) * sizeof(float));
    if (forward_) return convolve();
    for (int64_t phase = 0; phase < count_of(shape_.stride); ++phase)
      take_back(unravel(phase, shape_.stride));
  }

 private:
  /// Rows are held as [run of channels][voxel][lane], so that they are a constant apart.
  static constexpr int64_t kRunStride = kBlockVoxels * kRunWords + 16;
  /// Taps with few channels are gathered together, up to this many, and then share a pass over the sums.
  static constexpr int64_t kGatheredChannels = 96;

  SHARDSEG_HD void convolve() {
    for (int64_t tap = 0; tap < count_of(shape_.kernel); ++tap) {
      add_tap(input_at_tap(shape_, operands_.input, unravel(tap, shape_.kernel)), tap);
    }
    write({operands_.output, shape_.output, results_});
  }

  SHARDSEG_HD void take_back(const Int3& phase) {
    const Int3& stride = shape_.stride;
    // How far the output that a tap joins lies from the cell, in input voxels.
    const auto distance = [&](int a, int64_t tap) {
      return phase[a] + shape_.pad_low[a] - tap * shape_.dilation[a];
    };
    for (int64_t d = 0; d < shape_.kernel[0]; ++d) {
      for (int64_t h = 0; distance(0, d) % stride[0] == 0 && h < shape_.kernel[1]; ++h) {
        for (int64_t w = 0; distance(1, h) % stride[1] == 0 && w < shape_.kernel[2]; ++w) {
          if (distance(2, w) % stride[2] != 0) continue;
          const Int3 shift{distance(0, d) / stride[0], distance(1, h) / stride[1],
                           distance(2, w) / stride[2]};
          add_tap({operands_.output, shape_.output, sources_, {1, 1, 1}, shift},
                  (d * shape_.kernel[1] + h) * shape_.kernel[2] + w);
        }
      }
    }
    write({operands_.input, shape_.input, results_, stride, phase});
  }

  SHARDSEG_HD void add_tap(const Lattice& source, int64_t tap) {
    if (tap_count_ > 0 && (tap_count_ + 1) * sources_ > kGatheredChannels) add_products();
    Word* rows = rows_ + tap_count_ * sources_ / kLanes * kRunStride;
    const int64_t* offsets = places_.offsets(source);
    with_type(shape_.type,
              [&]<DType kType> { gather_along<kType>(source, offsets, places_.count(), rows, kRunStride); });
    taps_[tap_count_++] = tap;
  }

  SHARDSEG_HD void add_products() {
    panel_vectors(results_) == 2 ? multiply<2>() : multiply<1>();
    tap_count_ = 0;
    has_sums_ = true;
  }

  template <int kVectors>
  __attribute__((flatten, noinline)) void multiply() const {
    constexpr int kColumns = kVectors * kLanes;
    const int64_t runs = sources_ / kLanes;
    const int64_t results = results_;
    const int64_t tap_words = sources_ * results / kPerWord;
    const int64_t count = places_.count();
    const Word* panel = static_cast<const Word*>(operands_.weights);
    for (int64_t k = 0; k < results; k += kColumns, panel += runs * kRunWords * kColumns) {
      for (int64_t row = 0; row < count; row += Sums<kVectors>::kRows) {
        Sums<kVectors> sums;
        sums.clear();
        for (int64_t i = 0; i < tap_count_; ++i)
          sums.add_runs(rows_ + i * runs * kRunStride + row * kRunWords, kRunStride,
                        panel + taps_[i] * tap_words, runs);
        float* const totals = sums_ + row * results + k;
        if (has_sums_) sums.add(totals, results);
        sums.store(totals, results);
      }
    }
  }

  template <DType kType>
  __attribute__((flatten, noinline)) void write_as(const Lattice to, const int64_t* offsets) const {
    const float* row = sums_;
    for (int64_t i = 0, count = places_.count(); i < count; ++i, row += to.channels) {
      const int64_t offset = offsets[i];
      for (int64_t k = 0; offset >= 0 && k < to.channels; k += kLanes)
        V::load(row + k).store({to.data, kType}, offset + k);
    }
  }

  SHARDSEG_HD void write(const Lattice& to) {
    add_products();
    has_sums_ = false;
    with_type(shape_.type, [&]<DType kType> { write_as<kType>(to, places_.offsets(to)); });
  }

  ConvShape shape_;
  bool forward_;
  ConvOperands operands_;
  int64_t sources_;  // Channels.
  int64_t results_;
  Word* rows_;
  float* sums_;
  Places<kBlockVoxels> places_;
  int64_t taps_[kGatheredChannels / kLanes];  // Whose rows are gathered.
  int64_t tap_count_ = 0;
  bool has_sums_ = false;
};

/// No sum depends on who computes it.
inline void convolve(const ConvShape& shape, bool forward, int threads, const ConvOperands& operands) {
  const int64_t places = shape.samples * count_of(BlockProduct::grid(shape, forward));
#pragma omp parallel num_threads(threads)
  {
    BlockProduct product(shape, forward, operands, omp_get_thread_num());
    const int64_t block = least(kBlockVoxels, (places + threads - 1) / threads);
#pragma omp for schedule(guided) nowait
    for (int64_t at = 0; at < places; at += block) product.run(at, least(block, places - at));
  }
}

inline void pack_panels(const ConvShape& shape, bool forward, const float* weights, Word* packed) {
  const int64_t taps = count_of(shape.kernel);
  const int64_t sources = forward ? shape.in_channels : shape.out_channels;
  const int64_t results = forward ? shape.out_channels : shape.in_channels;
  const int64_t columns = panel_vectors(results) * kLanes;
  const int64_t filter = taps * shape.in_channels;
#pragma omp parallel for collapse(2) schedule(static)
  for (int64_t k = 0; k < results; k += kLanes) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* from = weights + tap * shape.in_channels;
      Word* to = packed + (tap * results + k / columns * columns) * sources / kPerWord + k % columns;
      for (int64_t first = 0; first < sources; first += kPerWord, to += columns) {
        V parts[kPerWord];
        each<kPerWord>([&](int part) {
          const int64_t c = first + part;
          const V row = forward ? V::generate([&](int lane) { return from[(k + lane) * filter + c]; })
                                : V::load(from + c * filter + k);
          parts[part] = rounded(row, shape.type);
        });
        store_across(to, parts);
      }
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
