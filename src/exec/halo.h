#pragma once

#include "dist/exchange_plan.h"
#include "exec/recorder.h"

namespace shardseg::exec {

/// A tensor for each piece that the plan receives, shaped like `own` otherwise.
std::vector<OwnedTensor> make_ghosts(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& own);

/// Copies or adds where the two boxes meet, for all samples.
void copy_overlap(Recorder& recorder, const Tensor& from, const Tensor& to, bool add = false);

/// Messages that travel on the halo stream between the constructor and `finish`, while other work is
/// recorded.
class HaloExchange {
 public:
  /// Sends the plan's parts of `own`.
  HaloExchange(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& own);
  /// Sends tensors that match the plan's pieces already, such as the gradients of ghosts.
  HaloExchange(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& like,
               std::vector<OwnedTensor> outgoing);

  /// Returns what was received.
  std::vector<OwnedTensor> finish();

 private:
  Recorder* recorder_;
  std::vector<OwnedTensor> outgoing_;
  std::vector<OwnedTensor> incoming_;
  Event done_;
};

}  // namespace shardseg::exec
