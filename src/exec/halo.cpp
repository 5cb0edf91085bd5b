#include "exec/halo.h"

#include "kernels/kernel.h"

namespace shardseg::exec {

std::vector<OwnedTensor> make_pieces(Recorder& recorder, const std::vector<dist::Piece>& pieces,
                                     const Tensor& like) {
  std::vector<OwnedTensor> tensors;
  tensors.reserve(pieces.size());
  for (const dist::Piece& piece : pieces)
    tensors.push_back(recorder.tensor(like.type, like.samples, piece.box, like.channels));
  return tensors;
}

kernels::Transfer overlap(const Tensor& from, const Tensor& to, bool add) {
  const Box box = from.box.intersect(to.box);
  return {{to.samples, box.size(), to.channels}, from.view(box.low), to.view(box.low), {}, add};
}

void copy_overlap(Recorder& recorder, const Tensor& from, const Tensor& to, bool add) {
  recorder.launch(overlap(from, to, add));
}

void HaloExchange::add(const Tensor& like, std::vector<OwnedTensor> outgoing) {
  outgoing_.push_back(std::move(outgoing));
  incoming_.push_back(make_pieces(*recorder_, plan_.receives, like));
}

void HaloExchange::list_messages(int first_peer, std::vector<Message>& sends,
                                 std::vector<Message>& receives) const {
  const auto list = [&](const std::vector<dist::Piece>& pieces, const std::vector<OwnedTensor>& tensors,
                        std::vector<Message>& messages) {
    for (size_t i = 0; i < pieces.size(); ++i)
      messages.push_back({first_peer + pieces[i].peer, tensors[i].data, tensors[i].bytes()});
  };
  for (size_t tensor = 0; tensor < outgoing_.size(); ++tensor) {
    list(plan_.sends, outgoing_[tensor], sends);
    list(plan_.receives, incoming_[tensor], receives);
  }
}

void HaloExchange::start() {
  std::vector<Message> sends;
  std::vector<Message> receives;
  list_messages(0, sends, receives);
  done_ = recorder_->exchange(std::move(sends), std::move(receives));
}

void HaloExchange::travel_with(dist::Team team, std::vector<Message> sends, std::vector<Message> receives) {
  list_messages(recorder_->rank_in(team) - recorder_->grid().shard(), sends, receives);
  recorder_->exchange(std::move(sends), std::move(receives), team, Activity::norm);
}

std::vector<std::vector<OwnedTensor>> HaloExchange::finish() {
  recorder_->join(done_, Activity::halo);
  outgoing_.clear();
  return std::move(incoming_);
}

std::vector<OwnedTensor> exchange_halo(Recorder& recorder, const dist::ExchangePlan& plan,
                                       const Tensor& own) {
  std::vector<OwnedTensor> outgoing = make_pieces(recorder, plan.sends, own);
  std::vector<kernels::Transfer> packs;
  packs.reserve(outgoing.size());
  for (const OwnedTensor& piece : outgoing) packs.push_back(overlap(own, piece));
  recorder.launch_together(std::move(packs));
  HaloExchange exchange(recorder, plan);
  exchange.add(own, std::move(outgoing));
  exchange.start();
  return exchange.finish()[0];
}

}  // namespace shardseg::exec
