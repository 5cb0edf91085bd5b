#include "exec/halo.h"

#include "kernels/kernel.h"

namespace shardseg::exec {
namespace {

std::vector<OwnedTensor> pack_sends(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& own) {
  std::vector<OwnedTensor> packed = make_ghosts(recorder, plan.adjoint(), own);
  for (const OwnedTensor& piece : packed) copy_overlap(recorder, own, piece);
  return packed;
}

std::vector<Message> messages(const std::vector<dist::Piece>& pieces,
                              const std::vector<OwnedTensor>& tensors) {
  std::vector<Message> all(pieces.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = {pieces[i].peer, tensors[i].data, tensors[i].bytes()};
  return all;
}

}  // namespace

std::vector<OwnedTensor> make_ghosts(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& own) {
  std::vector<OwnedTensor> ghosts;
  ghosts.reserve(plan.receives.size());
  for (const dist::Piece& piece : plan.receives) {
    ghosts.push_back(recorder.tensor(own.type, own.samples, piece.box, own.channels));
  }
  return ghosts;
}

void copy_overlap(Recorder& recorder, const Tensor& from, const Tensor& to, bool add) {
  const Box box = from.box.intersect(to.box);
  recorder.launch(kernels::Transfer{
      {to.samples, box.size(), to.channels}, from.view(box.low), to.view(box.low), {}, add});
}

HaloExchange::HaloExchange(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& own)
    : HaloExchange(recorder, plan, own, pack_sends(recorder, plan, own)) {}

HaloExchange::HaloExchange(Recorder& recorder, const dist::ExchangePlan& plan, const Tensor& like,
                           std::vector<OwnedTensor> outgoing)
    : recorder_(&recorder),
      outgoing_(std::move(outgoing)),
      incoming_(make_ghosts(recorder, plan, like)),
      done_(recorder.exchange(messages(plan.sends, outgoing_), messages(plan.receives, incoming_))) {}

std::vector<OwnedTensor> HaloExchange::finish() {
  recorder_->join(done_, Activity::halo);
  outgoing_.clear();
  return std::move(incoming_);
}

}  // namespace shardseg::exec
