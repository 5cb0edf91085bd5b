#include "core/config/keys.h"

namespace shardseg {

void declare_keys(Keys& keys, ParallelConfig& parallel) {
  keys.triple("parallel.shards", parallel.shards, {1, 1 << 20}).or_auto(parallel.shards);
  keys.number("parallel.timeout", parallel.timeout, kPositive);
}

}  // namespace shardseg
