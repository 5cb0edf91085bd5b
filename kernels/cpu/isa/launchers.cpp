// Compiled once per instruction set. SHARDSEG_LAUNCH names the entry point, and SHARDSEG_LANES the widest
// vector.

#include "kernels/cpu/isa/depthwise.h"
#include "kernels/cpu/lane_vector.h"
#include "kernels/cpu/launch.h"
#include "kernels/kernel.h"

namespace shardseg::kernels::cpu {
namespace {

/// Elements per piece of work: enough to repay waking a thread.
constexpr int64_t kGrain = 16384;
/// Values that a reduction adds up in fp32 before it goes over to doubles, within 16 to 128 voxels.
constexpr int64_t kRunValues = 4096;
/// Voxels that a streaming op takes for one vector of channels, before it goes on to the next.
constexpr int64_t kStretch = 16;
constexpr int64_t kMostParts = 256;

/// Calls `visit(site, count)` for each stretch of a row among the voxels [first, end) of all samples.
template <class Visit>
SHARDSEG_HD void each_row(const Domain& domain, int64_t first, int64_t end, Visit visit) {
  const int64_t width = domain.size[2];
  const int64_t row = first / width;
  const int64_t plane = row / domain.size[1];
  Site at{plane / domain.size[0], plane % domain.size[0], row % domain.size[1], first % width, 0};
  while (first < end) {
    const int64_t count = least(width - at.w, end - first);
    visit(at, count);
    first += count;
    at.w = 0;
    if (++at.h < domain.size[1]) continue;
    at.h = 0;
    if (++at.d < domain.size[0]) continue;
    at.d = 0;
    ++at.n;
  }
}

template <class V, class Op, class... Terms>
SHARDSEG_HD void stream(const Op& op, Site at, int64_t count, Terms&... terms) {
  const auto held = op.template hold<V>(at);
  for (const int64_t end = at.w + count; at.w < end; ++at.w)
    op(at, held, op.template read<V>(at, held), terms...);
}

/// Takes the op by value: stores cannot alias a private copy, so its fields stay in registers.
template <class V, class Op>
__attribute__((flatten, noinline)) void map_voxels(const Op op, int64_t first, int64_t end) {
  each_row(op.domain, first, end, [&](const Site& row, int64_t count) {
    if constexpr (Streaming<Op>) {
      for (Site at = row; count > 0; count -= kStretch, at.w += kStretch) {
        for (at.c = 0; at.c < op.domain.channels; at.c += V::kLanes)
          stream<V>(op, at, least(count, kStretch));
      }
    } else {
      for (Site at = row; at.w < row.w + count; ++at.w) {
        for (at.c = 0; at.c < op.domain.channels; at.c += V::kLanes) op.template operator()<V>(at);
      }
    }
  });
}

/// A transfer that changes no value need not widen and round its elements.
template <class V>
__attribute__((flatten, noinline)) void copy_voxels(const Transfer op, int64_t first, int64_t end) {
  using Run = typename Simd<uint16_t, V::kLanes>::Loose;
  const int64_t halves = op.from.type == DType::fp32 ? 2 : 1;
  each_row(op.domain, first, end, [&](const Site& row, int64_t count) {
    const uint16_t* from = static_cast<const uint16_t*>(op.from.data) + voxel_offset(op.from, row) * halves;
    uint16_t* to = static_cast<uint16_t*>(op.to.data) + voxel_offset(op.to, row) * halves;
    for (; count > 0; --count, from += op.from.stride[2] * halves, to += op.to.stride[2] * halves) {
      for (int64_t i = 0; i < op.domain.channels * halves; i += V::kLanes) {
        *reinterpret_cast<Run*>(to + i) = *reinterpret_cast<const Run*>(from + i);
      }
    }
  });
}

template <class V, class Op>
SHARDSEG_HD auto mapper_of(const Op& /*op*/) {
  return map_voxels<V, Op>;
}
template <class V>
SHARDSEG_HD auto mapper_of(const Transfer& op) {
  return op.only_copies() ? copy_voxels<V> : map_voxels<V, Transfer>;
}

template <class V, class Op>
__attribute__((flatten, noinline)) void reduce_voxels(const Op op, int64_t first, int64_t end, double* part) {
  const int64_t channels = op.domain.channels;
  for (int64_t i = 0; i < Op::kTerms * channels; ++i) part[i] = 0;
  const int64_t run = most(least(kRunValues / channels, 128), 16);
  for (; first < end; first += run) {
    for (int64_t c = 0; c < channels; c += V::kLanes) {
      V terms[Op::kTerms] = {};
      each_row(op.domain, first, least(first + run, end), [&](Site at, int64_t count) {
        at.c = c;
        if constexpr (Streaming<Op>) {
          stream<V>(op, at, count, terms);
        } else {
          for (; count > 0; --count, ++at.w) op(at, terms);
        }
      });
      using Doubles = typename Simd<double, V::kLanes>::Loose;
#pragma GCC unroll 8
      for (int term = 0; term < Op::kTerms; ++term) {
        *reinterpret_cast<Doubles*>(part + term * channels + c) +=
            __builtin_convertvector(terms[term].lanes, Doubles);
      }
    }
  }
}

template <class V, class Op>
void run(const Op& op, double* /*scratch*/) {
  const Domain& domain = op.domain;
  const int64_t voxels = domain.samples * domain.size[0] * domain.size[1] * domain.size[2];
  if (voxels * domain.channels == 0) return;
  const int64_t parts = least(voxels, (voxels * domain.channels * 8 / V::kLanes - 1) / kGrain + 1);
#pragma omp parallel for schedule(guided) if (parts > 1)
  for (int64_t part = 0; part < parts; ++part) {
    mapper_of<V>(op)(op, voxels * part / parts, voxels * (part + 1) / parts);
  }
}

/// The parts depend on the domain only, so the sums don't depend on the number of threads.
template <class V, Reduction Op>
void run(const Op& op, double* scratch) {
  const Domain& domain = op.domain;
  const int64_t voxels = domain.size[0] * domain.size[1] * domain.size[2];
  const int64_t width = Op::kTerms * domain.channels;
  const int64_t wanted = least((voxels * domain.channels + kGrain - 1) / kGrain, voxels);
  const int64_t parts = least(wanted, least(kMostParts, kReductionScratch / width));
  for (int64_t n = 0; n < domain.samples; ++n) {
#pragma omp parallel for schedule(guided) if (parts > 1)
    for (int64_t part = 0; part < parts; ++part) {
      reduce_voxels<V>(op, n * voxels + voxels * part / parts, n * voxels + voxels * (part + 1) / parts,
                       scratch + part * width);
    }
    for (int64_t part = 1; part < parts; ++part) {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) scratch[i] += scratch[part * width + i];
    }
    for (int64_t i = 0; i < width; ++i)
      op.sums[n * width + i] = parts > 0 ? static_cast<float>(scratch[i]) : 0;
  }
}

/// Calls `visit.operator()<V>()`. The types that CPUs are quick in are fixed at compile time.
template <int kWidth, class Op>
SHARDSEG_HD void with_vector(const Op& op, auto visit) {
  if constexpr (Streaming<Op> && kWidth > 1) {
    if (op.only_type() == DType::bf16) return visit.template operator()<LaneVector<kWidth, DType::bf16>>();
    if (op.only_type() == DType::fp32) return visit.template operator()<LaneVector<kWidth, DType::fp32>>();
  }
  visit.template operator()<LaneVector<kWidth>>();
}

template <int kWidth, class Op>
void run_typed(const Op& op, double* scratch) {
  with_vector<kWidth>(op, [&]<class V> { run<V>(op, scratch); });
}

template <class Op>
SHARDSEG_HD int64_t adjacent_channels(const Op& op) {
  return op.domain.channels;
}
SHARDSEG_HD int64_t adjacent_channels(const Fold& op) { return op.fine.channels; }

template <int kWidth, class Op>
void run_widest(const Op& op, double* scratch) {
  if constexpr (kWidth == Op::kLanes.least) {
    run_typed<kWidth>(op, scratch);
  } else {
    if constexpr (kWidth <= Op::kLanes.most) {
      if (adjacent_channels(op) % kWidth == 0) return run_typed<kWidth>(op, scratch);
    }
    run_widest<kWidth == 16 ? 8 : 1>(op, scratch);
  }
}

template <int kWidth>
void transfer_voxels(const Transfer& op, int64_t first, int64_t end) {
  if constexpr (kWidth > 1) {
    if (op.domain.channels % kWidth != 0) return transfer_voxels < kWidth == 16 ? 8 : 1 > (op, first, end);
  }
  with_vector<kWidth>(op, [&]<class V> { mapper_of<V>(op)(op, first, end); });
}

/// Each piece of work takes its share of every transfer, since they often write into the same cache lines.
template <int kWidth>
void run_widest(const TransferList& list, double* /*scratch*/) {
  const auto voxels_of = [](const Domain& of) { return of.samples * of.size[0] * of.size[1] * of.size[2]; };
  int64_t elements = 0;
  for (const Transfer& op : *list.parts) elements += voxels_of(op.domain) * op.domain.channels;
  const int64_t parts = elements / (4 * kGrain) + 1;
#pragma omp parallel for schedule(guided) if (parts > 1)
  for (int64_t part = 0; part < parts; ++part) {
    for (const Transfer& op : *list.parts) {
      const int64_t voxels = voxels_of(op.domain);
      transfer_voxels<kWidth>(op, voxels * part / parts, voxels * (part + 1) / parts);
    }
  }
}

template <class... Ops>
SHARDSEG_HD void dispatch(const std::variant<Ops...>& any, double* scratch) {
  ((std::holds_alternative<Ops>(any) ? run_widest<SHARDSEG_LANES>(*std::get_if<Ops>(&any), scratch) : void()),
   ...);
}

}  // namespace

void SHARDSEG_LAUNCH(const Kernel& kernel, double* scratch) { dispatch(kernel.op, scratch); }

}  // namespace shardseg::kernels::cpu
