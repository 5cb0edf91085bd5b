#include "core/config/keys.h"

namespace shardseg {

void declare_keys(Keys& keys, ParallelConfig& parallel) {
  keys.triple("parallel.shards", parallel.shards, {1, 1 << 20}).or_auto(parallel.shards);
  keys.integer("parallel.gather_below", parallel.gather_below, {1, 1 << 20}).or_auto(parallel.gather_below);
  keys.flag("parallel.shard_optimizer", parallel.shard_optimizer);
  keys.number("parallel.timeout", parallel.timeout, kPositive);
}

}  // namespace shardseg
