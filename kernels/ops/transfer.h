#pragma once

#include <optional>

#include "kernels/ops/activation.h"

namespace shardseg::kernels {

/// Copies or adds between any two views, converting and activating on the way. It packs halos, fills a
/// convolution's input, concatenates, and scatters gradients.
struct Transfer {
  static constexpr const char* kName = "transfer";
  static constexpr Lanes kLanes = kAnyLanes;
  static constexpr int kInFlight = 4;

  Domain domain;
  View from;
  View to;
  Activation activation;
  bool add = false;
  View also;  // Unless its data is null, it receives what `to` does. It has the same type.

  void operands(auto& use) const {
    use.reads(from);
    activation.operands(use);
    add ? use.updates(to) : use.writes(to);
    use.writes(also);
  }

  std::optional<DType> only_type() const {
    return from.type == to.type ? std::optional(to.type) : std::nullopt;
  }

  /// Then a single channel keeps its bits, whatever they stand for.
  SHARDSEG_HD bool only_copies() const {
    return activation.table == nullptr && activation.slope == 1 && !add && from.type == to.type &&
           also.data == nullptr;
  }

  template <class V>
  SHARDSEG_HD HeldActivation<V> hold(const Site& at) const {
    return activation.hold<V>(at);
  }
  template <class V>
  SHARDSEG_HD V read(const Site& at, const HeldActivation<V>& /*held*/) const {
    return load<V>(from, at);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, const HeldActivation<V>& held, const V& raw) const {
    if (V::kLanes == 1 && to.type != DType::fp32 && only_copies()) {
      static_cast<uint16_t*>(to.data)[voxel_offset(to, at) + at.c] =
          static_cast<const uint16_t*>(from.data)[voxel_offset(from, at) + at.c];
      return;
    }
    V value = held.apply(raw);
    if (add) value += load<V>(to, at);
    store(to, at, value);
    if (also.data != nullptr) store(also, at, value);
  }
};

}  // namespace shardseg::kernels
