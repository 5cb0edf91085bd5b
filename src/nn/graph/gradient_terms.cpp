#include "nn/graph/gradient_terms.h"

#include <utility>

#include "kernels/kernel.h"

namespace shardseg::nn {

std::vector<Slice> GradientTerms::take(exec::Recorder& recorder, size_t most) {
  std::vector<Slice> terms = std::exchange(slices, {});
  if (packed.memory) terms.push_back(Slice::all_of(std::exchange(packed, {})));
  std::stable_partition(terms.begin(), terms.end(), [](const Slice& term) { return term.is_packed(); });
  for (; terms.size() > most; terms.pop_back()) {
    recorder.launch(
        kernels::Transfer{terms[0].domain(terms[0].box), terms.back().view(), terms[0].view(), {}, true});
  }
  return terms;
}

exec::OwnedTensor GradientTerms::take_packed(exec::Recorder& recorder) {
  const Slice sum = take(recorder, 1).at(0);
  if (sum.is_packed()) return sum.whole;
  exec::OwnedTensor copy = recorder.tensor(sum.whole.type, sum.whole.samples, sum.box, sum.channels);
  recorder.launch(kernels::Transfer{sum.domain(sum.box), sum.view(), copy.view()});
  return copy;
}

void GradientReturn::add(const Slice& gradient, std::vector<exec::OwnedTensor> of_ghosts) {
  gradients_.push_back(gradient);
  exchange_.add({nullptr, gradient.whole.type, gradient.whole.samples, {}, gradient.channels},
                std::move(of_ghosts));
}

void GradientReturn::add(const Slice& gradient) {
  std::vector<exec::OwnedTensor> of_ghosts;
  for (const dist::Piece& piece : exchange_.plan().sends) {
    of_ghosts.push_back(
        recorder_->tensor(gradient.whole.type, gradient.whole.samples, piece.box, gradient.channels));
    packs_.push_back({gradient.domain(piece.box), gradient.view(piece.box.low), of_ghosts.back().view()});
  }
  add(gradient, std::move(of_ghosts));
}

void GradientReturn::start() {
  recorder_->launch_together(std::exchange(packs_, {}));
  exchange_.start();
}

/// Pieces meet along a shard's edges, so they are added in rounds of those that don't.
void GradientReturn::finish() {
  const std::vector<dist::Piece>& pieces = exchange_.plan().receives;
  const std::vector<std::vector<exec::OwnedTensor>> received = exchange_.finish();
  std::vector<std::vector<size_t>> rounds;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const auto meets = [&](size_t other) { return !pieces[other].box.intersect(pieces[i].box).empty(); };
    const auto free =
        std::ranges::find_if(rounds, [&](auto& round) { return std::ranges::none_of(round, meets); });
    (free == rounds.end() ? rounds.emplace_back() : *free).push_back(i);
  }
  for (const std::vector<size_t>& round : rounds) {
    std::vector<kernels::Transfer> adds;
    for (size_t tensor = 0; tensor < gradients_.size(); ++tensor) {
      const Slice& to = gradients_[tensor];
      for (const size_t i : round)
        adds.push_back(
            {to.domain(pieces[i].box), received[tensor][i].view(), to.view(pieces[i].box.low), {}, true});
    }
    recorder_->launch_together(std::move(adds));
  }
}

}  // namespace shardseg::nn
