#include "kernels/traffic.h"

#include "kernels/kernel.h"

namespace shardseg::kernels {
namespace {

int64_t width(const View& view) { return size_of(view.type); }

// Bytes per element of the op's domain.
int64_t per_element(const Fill& op) { return width(op.to); }
int64_t per_element(const Transfer& op) { return width(op.from) + (op.add ? 2 : 1) * width(op.to); }
int64_t per_element(const Unfold& op) { return width(op.to); }
int64_t per_element(const Pool& op) { return (op.windows.count() + 1) * width(op.coarse); }
int64_t per_element(const PoolGradient& op) { return (2 * op.windows.count() + 1) * width(op.coarse); }
int64_t per_element(const ShiftedSums& op) { return width(op.raw); }
int64_t per_element(const NormGradientSums& op) {
  return (op.raw.data == op.gradient.data ? 1 : 2) * width(op.raw);
}
int64_t per_element(const NormGradient& op) { return 3 * width(op.raw); }
int64_t per_element(const LogSumExp& op) {
  return op.head.bias.channels / kChannelMultiple * width(op.head.raw);
}
int64_t per_element(const LossSums& op) { return width(op.head.raw); }
int64_t per_element(const LossGradient& op) {
  return 2 * op.head.bias.channels / kChannelMultiple * width(op.gradient);
}
int64_t per_element(const SgdUpdate& /*op*/) { return 5 * sizeof(float); }
int64_t per_element(const AdamUpdate& /*op*/) { return 7 * sizeof(float); }
/// The rest count as one pass over floats.
template <class Op>
int64_t per_element(const Op& /*op*/) {
  return sizeof(float);
}

}  // namespace

double moved_bytes(const Kernel& kernel) {
  return std::visit(
      [](const auto& op) { return static_cast<double>(op.domain.elements() * per_element(op)); }, kernel.op);
}

}  // namespace shardseg::kernels
