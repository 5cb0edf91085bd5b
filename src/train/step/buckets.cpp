#include "train/step/buckets.h"

namespace shardseg::training {
namespace {

// In floats. Most weights belong to the coarse levels, which pass quickly, so few buckets overlap as well as
// many.
constexpr int64_t kSmallestBucket = int64_t{1} << 20;
constexpr int64_t kUsualBucket = int64_t{1} << 24;
constexpr int64_t kFewestBuckets = 2;
/// The backward pass of the layers that hold so many hides the last bucket.
constexpr int64_t kFrontWeights = int64_t{1} << 18;

}  // namespace

Buckets::Buckets(const nn::Network& network, const dist::ProcessGrid& grid, bool shared)
    : sharers(shared ? grid.ranks() : 1), rank(shared ? grid.rank : 0) {
  const int64_t bulk = network.learned_size - network.bulk_offset;
  const int64_t rest = bulk - std::min(kFrontWeights, bulk / 16);
  int64_t count = std::max(kFewestBuckets, rest / kUsualBucket);
  if (!are_shared()) count = std::min(count, rest / kSmallestBucket);
  const int64_t unit = int64_t{64} * sharers;
  const int64_t size = count == 0 ? 0 : rest / count / unit * unit;
  front = {0, network.learned_size - count * size};
  for (int64_t first = front.count; first < network.learned_size; first += size) all.push_back({first, size});
}

std::vector<Span> Buckets::updated() const {
  if (!are_shared()) return {{0, all.empty() ? front.count : all.back().end()}};
  std::vector<Span> spans{front};
  for (const Span& bucket : all) spans.push_back(share_of(bucket));
  return spans;
}

int64_t Buckets::state_size() const {
  int64_t size = 0;
  for (const Span& span : updated()) size += span.count;
  return size;
}

}  // namespace shardseg::training
