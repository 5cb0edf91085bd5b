#include "data/study/histogram.h"

#include <bit>
#include <cmath>

namespace shardseg::data {
namespace {

constexpr uint32_t kPages = 512;
constexpr uint32_t kBinsPerPage = 1024;
constexpr int kDroppedBits = 13;
constexpr double kTail = 0.005;

}  // namespace

void Histogram::add(float finite_value) {
  const uint32_t bin = std::bit_cast<uint32_t>(finite_value) >> kDroppedBits;
  pages_.resize(kPages);
  std::vector<int64_t>& page = pages_[bin / kBinsPerPage];
  page.resize(kBinsPerPage);
  ++page[bin % kBinsPerPage];
}

void Histogram::merge(const Histogram& other) {
  pages_.resize(std::max(pages_.size(), other.pages_.size()));
  for (size_t p = 0; p < other.pages_.size(); ++p) {
    pages_[p].resize(std::max(pages_[p].size(), other.pages_[p].size()));
    for (size_t b = 0; b < other.pages_[p].size(); ++b) pages_[p][b] += other.pages_[p][b];
  }
}

ChannelNormalization Histogram::ct_normalization() const {
  std::vector<std::pair<double, double>> bins;  // Value and count.
  double total = 0;
  double sum = 0;
  for (uint32_t p = 0; p < pages_.size(); ++p) {
    for (uint32_t b = 0; b < pages_[p].size(); ++b) {
      if (pages_[p][b] == 0) continue;
      bins.emplace_back(std::bit_cast<float>((p * kBinsPerPage + b) << kDroppedBits), pages_[p][b]);
      total += bins.back().second;
      sum += bins.back().first * bins.back().second;
    }
  }
  std::sort(bins.begin(), bins.end());
  ChannelNormalization rule{Normalization::ct, 0, 0, sum / std::max(total, 1.0)};
  double below = 0;
  double squares = 0;
  for (const auto& [value, count] : bins) {
    if (below <= kTail * total) rule.low = value;
    if (below < (1 - kTail) * total) rule.high = value;
    below += count;
    squares += count * (value - rule.mean) * (value - rule.mean);
  }
  rule.deviation = std::sqrt(squares / std::max(total, 1.0));
  return rule;
}

}  // namespace shardseg::data
