#pragma once

#include "infer/store/box_store.h"

namespace shardseg::infer {

/// Turns into background all but the largest 26-connected component of each of the `chosen` classes, or of
/// all of them together. Of two equal components, the one that ends first stays. It holds two planes at a
/// time.
BoxStore<int16_t> keep_largest_components(const BoxStore<int16_t>& classes, const std::vector<int>& chosen,
                                          bool per_class);

/// The most memory that this can take, which is when no two neighbours in a plane are alike.
size_t largest_components_bytes(const Int3& shape);

}  // namespace shardseg::infer
