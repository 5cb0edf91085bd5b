#pragma once

#include "dist/exchange_plan.h"
#include "exec/recorder.h"
#include "kernels/ops/transfer.h"

namespace shardseg::exec {

/// A tensor for each piece, shaped like `like` otherwise.
std::vector<OwnedTensor> make_pieces(Recorder& recorder, const std::vector<dist::Piece>& pieces,
                                     const Tensor& like);

/// Copies or adds where the two boxes meet, for all samples.
kernels::Transfer overlap(const Tensor& from, const Tensor& to, bool add = false);
void copy_overlap(Recorder& recorder, const Tensor& from, const Tensor& to, bool add = false);

/// One group of messages, which carries a plan's pieces of any number of tensors. They travel on the halo
/// stream between `start` and `finish`, while other work is recorded.
class HaloExchange {
 public:
  HaloExchange(Recorder& recorder, dist::ExchangePlan plan) : recorder_(&recorder), plan_(std::move(plan)) {}

  const dist::ExchangePlan& plan() const { return plan_; }
  /// `outgoing` match the plan's sends, and are filled before the start. Pieces `like` them come back.
  void add(const Tensor& like, std::vector<OwnedTensor> outgoing);

  void start();
  /// Instead of `start`: in one group with a norm's messages, which the compute stream waits for.
  void travel_with(dist::Team team, std::vector<Message> sends, std::vector<Message> receives);
  /// Returns what was received, for each tensor.
  std::vector<std::vector<OwnedTensor>> finish();

 private:
  void list_messages(int first_peer, std::vector<Message>& sends, std::vector<Message>& receives) const;

  Recorder* recorder_;
  dist::ExchangePlan plan_;
  std::vector<std::vector<OwnedTensor>> outgoing_;
  std::vector<std::vector<OwnedTensor>> incoming_;
  Event done_;
};

/// Sends the plan's parts of `own`, waits, and returns those of the other ranks.
std::vector<OwnedTensor> exchange_halo(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& own);

}  // namespace shardseg::exec
