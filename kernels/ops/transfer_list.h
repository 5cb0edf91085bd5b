#pragma once

#include <memory>
#include <vector>

#include "kernels/cuda/tiling.h"
#include "kernels/ops/transfer.h"

namespace shardseg::kernels {

/// Transfers in one launch, of which none touches what another writes. It has no body: each launcher runs the
/// parts as it does single ones.
struct TransferList {
  static constexpr const char* kName = "transfers";
  static constexpr Lanes kLanes = kAnyLanes;

  /// A part as a GPU's blocks look it up.
  struct Row {
    Transfer part;
    cuda::Tiling tiling;
    int64_t first_block;
  };

  Domain domain;  // A sample for each part, and the channels that all of theirs are multiples of.
  std::shared_ptr<const std::vector<Transfer>> parts;
  const Row* rows = nullptr;  // In device memory.
  int64_t blocks = 0;

  /// None of the parts is empty. `place` takes the rows to the device.
  template <class Place>
  static TransferList of(std::vector<Transfer> parts, Place place) {
    const auto is_narrow = [](const Transfer& part) { return part.domain.channels % kChannelMultiple != 0; };
    const int lanes = std::any_of(parts.begin(), parts.end(), is_narrow) ? 1 : kChannelMultiple;
    std::vector<Row> rows;
    int64_t blocks = 0;
    for (const Transfer& part : parts) {
      rows.push_back({part, cuda::map_tiling(part.domain, lanes, Transfer::kInFlight), blocks});
      blocks += rows.back().tiling.blocks;
    }
    return {Domain::table(std::ssize(rows), lanes), std::make_shared<std::vector<Transfer>>(std::move(parts)),
            place(rows), blocks};
  }

  void operands(auto& use) const {
    use.reads(rows, domain.samples);
    for (const Transfer& part : *parts) {
      use.domain = part.domain;
      part.operands(use);
    }
  }

  std::optional<DType> only_type() const {
    const std::optional<DType> first = parts->front().only_type();
    const auto has_it = [&](const Transfer& part) { return part.only_type() == first; };
    return std::all_of(parts->begin(), parts->end(), has_it) ? first : std::nullopt;
  }
};

}  // namespace shardseg::kernels
