#pragma once

#include "kernels/cpu/isa/winograd_tiles.h"

// The transform along depth. It mixes planes that are transformed already, one position at a time and just
// before their products, so its results never leave the nearest cache.
namespace shardseg::kernels::cpu {
namespace {

constexpr int kMostSlots = WinogradProblem::kMostDepthTaps;

/// Calls `visit.operator()<Depth>()` with the transform for a depth tile of 2 or 4.
SHARDSEG_HD void with_depth(int tile, auto visit) {
  if constexpr (kTile == 4) {
    if (tile == 4) return visit.template operator()<FourOutputs>();
  }
  visit.template operator()<TwoOutputs>();
}

/// Stores a vector of words, which `component` makes from the same words of some planes.
SHARDSEG_HD void mix_words(Word* to, const Word* const* planes, int64_t at, auto component) {
  V parts[kPerWord];
  each<kPerWord>([&](int part) {
    parts[part] = component([&](int plane) { return load_across(planes[plane] + at, part); });
  });
  store_across(to, parts);
}

/// How much each depth tap of the kernel counts in each slot.
struct DepthFactors {
  float of[kMostSlots][kMostSlots] = {};  // [slot][tap]

  SHARDSEG_HD explicit DepthFactors(const WinogradProblem& problem) {
    for (int slot = 0; slot < problem.depth_slots(); ++slot) {
      for (int tap = 0; tap < problem.shape.kernel[0]; ++tap) {
        of[slot][tap] = slot == tap ? 1 : 0;
        if (problem.depth_tile == 1) continue;
        with_depth(problem.depth_tile, [&]<class Depth> {
          of[slot][tap] = Depth::weight(slot, [&](int which) { return V(which == tap ? 1.F : 0.F); })[0];
        });
      }
    }
  }
};

}  // namespace
}  // namespace shardseg::kernels::cpu
