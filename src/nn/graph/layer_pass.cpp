#include "nn/graph/layer_pass.h"

namespace shardseg::nn {

int64_t LayerPass::first_channel(size_t i) const {
  int64_t channel = 0;
  for (size_t before = 0; before < i; ++before) channel += pad_channels(source(before).channels);
  return channel;
}

exec::HaloExchange& LayerPass::pack_halo() const {
  exec::HaloExchange& halo = states_[index_].arriving.emplace(recorder, geometry().exchange(recorder.grid()));
  Transfers packs;
  for (size_t i = 0; i < input_count(); ++i) {
    const Feature raw{.raw = input(i).raw, .folding = input(i).folding};
    std::vector<exec::OwnedTensor> outgoing = exec::make_pieces(recorder, halo.plan().sends, raw.shape());
    for (const Tensor& piece : outgoing) raw.gather(packs, piece);
    halo.add(raw.shape(), std::move(outgoing));
  }
  recorder.launch_together(std::move(packs));
  return halo;
}

void LayerPass::send_halo() const {
  if (ghosts().empty() && !states_[index_].arriving) pack_halo().start();
}

void LayerPass::await_halo() const {
  std::optional<exec::HaloExchange>& arriving = states_[index_].arriving;
  if (arriving) ghosts() = arriving->finish();
  arriving.reset();
}

}  // namespace shardseg::nn
