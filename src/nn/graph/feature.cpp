#include "nn/graph/feature.h"

#include "kernels/kernel.h"

namespace shardseg::nn {

bool is_packed_in(const Tensor& whole, const Slab& slab, const Box& box) {
  return whole.box.contains(box) &&
         box == (slab.samples > 1 ? whole.box : whole.box.planes(box.low[0], box.high[0]));
}

Tensor slab_of(const Tensor& whole, const Slab& slab, const Box& box) {
  return {whole.view(box.low, slab.first_sample).data, whole.type, slab.samples, box, whole.channels};
}

void gather(exec::Recorder& recorder, const Feature& feature, const std::vector<exec::OwnedTensor>& ghosts,
            const Tensor& to, int64_t first_sample, int64_t first_channel) {
  const auto take = [&](const Tensor& from) {
    const Box box = from.box.intersect(to.box);
    recorder.launch(kernels::Transfer{{to.samples, box.size(), from.channels},
                                      from.view(box.low, first_sample),
                                      to.view(box.low, 0, first_channel),
                                      feature.activation.from_sample(first_sample)});
  };
  take(feature.raw);
  for (const exec::OwnedTensor& ghost : ghosts) take(ghost);
}

}  // namespace shardseg::nn
