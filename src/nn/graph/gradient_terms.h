#pragma once

#include <optional>

#include "exec/halo.h"

namespace shardseg::nn {

/// Some channels of a tensor, which may also cover more voxels than are meant.
struct Slice {
  exec::OwnedTensor whole;
  Box box;
  int64_t first_channel = 0;
  int64_t channels = 0;

  static Slice all_of(const exec::OwnedTensor& tensor) { return {tensor, tensor.box, 0, tensor.channels}; }

  bool is_packed() const { return box == whole.box && channels == whole.channels; }
  kernels::Domain domain(const Box& part) const { return {whole.samples, part.size(), channels}; }
  View view(const Int3& corner) const { return whole.view(corner, 0, first_channel); }
  View view() const { return view(box.low); }
};

/// The gradient of a layer's activation, as a sum. A term stays where its reader wrote it, so the pass back
/// through the norm is the first to touch it.
struct GradientTerms {
  /// What kernels::HeadGradient works on.
  struct Head {
    exec::OwnedTensor of_logits;
    const float* weights = nullptr;
    float* weight_gradient = nullptr;  // Null if the head is frozen.
  };

  exec::OwnedTensor packed;
  std::vector<Slice> slices;
  std::optional<Head> head;  // Never beside another term.

  /// Adds terms up until there are `most`, and hands those over. A packed one comes first.
  std::vector<Slice> take(exec::Recorder& recorder, size_t most);
  exec::OwnedTensor take_packed(exec::Recorder& recorder);
};

/// Sends the gradients of ghosts to their owners, who add them to theirs.
class GradientReturn {
 public:
  /// `plan` is that of the forward pass.
  GradientReturn(exec::Recorder& recorder, const dist::ExchangePlan& plan)
      : recorder_(&recorder), exchange_(recorder, plan.adjoint()) {}

  void add(const Slice& gradient, std::vector<exec::OwnedTensor> of_ghosts);
  /// For a gradient whose tensor has those of the ghosts around it.
  void add(const Slice& gradient);
  void start();
  void finish();

 private:
  exec::Recorder* recorder_;
  exec::HaloExchange exchange_;
  std::vector<Slice> gradients_;
  std::vector<kernels::Transfer> packs_;
};

}  // namespace shardseg::nn
