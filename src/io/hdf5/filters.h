#pragma once

#include <cstdint>

namespace shardseg::io::hdf5 {

// The filters' registered numbers.
constexpr int kLzf = 32000;
constexpr int kBlosc = 32001;
constexpr int kZstd = 32015;

void add_filters();
/// Tells this thread's filters what a chunk must unpack to, since the library reads on past a shorter one.
/// 0 if that is not known.
void expect_chunks_of(int64_t bytes);

}  // namespace shardseg::io::hdf5
