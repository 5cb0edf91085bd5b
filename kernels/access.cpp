#include "kernels/access.h"

#include "kernels/kernel.h"

namespace shardseg::kernels {

Region::Region(const void* data, int64_t bytes) : first_(reinterpret_cast<uintptr_t>(data)), run_(bytes) {}

Region::Region(const View& view, const Domain& domain)
    : Region(view.data, domain.channels * size_of(view.type)) {
  std::array<Axis, 4> given{{{domain.samples, view.sample_stride}}};
  for (int a = 0; a < 3; ++a) given[a + 1] = {domain.size[a], view.stride[a]};
  for (Axis& axis : given) {
    axis.stride *= size_of(view.type);
    if (axis.stride < 0) first_ += (axis.count - 1) * axis.stride;
    axis.stride = std::abs(axis.stride);
  }
  std::sort(given.begin(), given.end(), [](const Axis& a, const Axis& b) { return a.stride < b.stride; });
  size_t kept = 0;
  for (const Axis& axis : given) {
    if (axis.count == 1 || axis.stride == 0) continue;
    if (kept == 0 && axis.stride <= run_) {
      run_ += (axis.count - 1) * axis.stride;
    } else if (kept > 0 && axis.stride == axes_[kept - 1].count * axes_[kept - 1].stride) {
      axes_[kept - 1].count *= axis.count;
    } else {
      axes_[kept++] = axis;
    }
  }
}

uintptr_t Region::end() const {
  uintptr_t end = first_ + run_;
  for (const Axis& axis : axes_) end += (axis.count - 1) * axis.stride;
  return end;
}

int64_t Region::bytes() const {
  int64_t bytes = run_;
  for (const Axis& axis : axes_) bytes *= axis.count;
  return bytes;
}

void Operands::add(Use use, const void* data, size_t bytes) {
  if (data != nullptr && bytes > 0) add({use, {data, static_cast<int64_t>(bytes)}});
}

void Operands::add(Use use, const View& view, const Domain& over) {
  if (view.data != nullptr && over.elements() > 0) add({use, {view, over}});
}

void Operands::add(const Access& access) {
  if (std::find(accesses.begin(), accesses.end(), access) == accesses.end()) accesses.push_back(access);
}

std::vector<Access> accesses_of(const Kernel& kernel) {
  const auto declared = []<class Op>(const Op& op) {
    Operands use(op.domain);
    // A reduction over no voxel reads nothing, and still writes its zeros.
    if (op.domain.elements() > 0) op.operands(use);
    if constexpr (Reduction<Op>) use.writes(op.sums, op.domain.samples * Op::kTerms * op.domain.channels);
    return std::move(use.accesses);
  };
  return std::visit(declared, kernel.op);
}

}  // namespace shardseg::kernels
