#include "nn/graph/gradient_sink.h"

#include <utility>

#include "kernels/kernel.h"

namespace shardseg::nn {

GradientSink::GradientSink(exec::Recorder& recorder, const Tensor& gradient, bool fresh, const Box& reach,
                           const dist::ExchangePlan& plan)
    : recorder_(&recorder),
      gradient_(gradient),
      ghosts_(exec::make_pieces(recorder, plan.receives, gradient)) {
  const bool whole_planes = reach.contains(gradient.box.planes(reach.low[0], reach.high[0]));
  if (fresh && !whole_planes) recorder.zero(gradient);
  written_.assign(gradient.samples, std::vector<bool>(gradient.box.size()[0], !fresh || !whole_planes));
  for (const exec::OwnedTensor& ghost : ghosts_) recorder.zero(ghost);
}

template <class Visit>
void GradientSink::each_run(const Box& box, int64_t first_sample, int64_t samples, Visit visit) {
  const int64_t origin = gradient_.box.low[0];
  for (int64_t d = box.low[0], end = d; d < box.high[0]; d = end) {
    const bool written = written_[first_sample][d - origin];
    while (end < box.high[0] && written_[first_sample][end - origin] == written) ++end;
    visit(box.planes(d, end), written);
    for (int64_t n = first_sample; n < first_sample + samples; ++n) {
      std::fill_n(written_[n].begin() + (d - origin), end - d, true);
    }
  }
}

void GradientSink::scatter(const Tensor& from, int64_t first_sample, int64_t first_channel) {
  const auto put = [&](const Tensor& to, const Box& box, bool add) {
    recorder_->launch(kernels::Transfer{{from.samples, box.size(), to.channels},
                                        from.view(box.low, 0, first_channel),
                                        to.view(box.low, first_sample),
                                        {},
                                        add});
  };
  each_run(from.box.intersect(gradient_.box), first_sample, from.samples,
           [&](const Box& planes, bool written) { put(gradient_, planes, written); });
  for (const exec::OwnedTensor& ghost : ghosts_) put(ghost, ghost.box.intersect(from.box), true);
}

void* GradientSink::claim(const Slab& slab) {
  if (!is_packed_in(gradient_, slab, slab.input)) return nullptr;
  for (int64_t d = slab.input.low[0]; d < slab.input.high[0]; ++d) {
    if (written_[slab.first_sample][d - gradient_.box.low[0]]) return nullptr;
  }
  each_run(slab.input, slab.first_sample, slab.samples, [](const Box& /*planes*/, bool /*written*/) {});
  return slab_of(gradient_, slab, slab.input).data;
}

void GradientSink::hand_ghosts_to(GradientReturn& home) {
  home.add(Slice::all_of({gradient_}), std::exchange(ghosts_, {}));
}

void GradientSink::finish() {
  for (int64_t n = 0; n < gradient_.samples; ++n) {
    each_run(gradient_.box, n, 1, [&](const Box& planes, bool written) {
      if (!written) recorder_->zero(slab_of(gradient_, {n, 1}, planes));
    });
  }
}

}  // namespace shardseg::nn
