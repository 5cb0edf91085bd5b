#include "nn/graph/feature.h"

#include "core/voxels.h"

namespace shardseg::nn {

bool is_packed_in(const Tensor& whole, const Slab& slab, const Box& box) {
  return whole.box.contains(box) &&
         box == (slab.samples > 1 ? whole.box : whole.box.planes(box.low[0], box.high[0]));
}

Tensor slab_of(const Tensor& whole, const Slab& slab, const Box& box) {
  return {whole.view(box.low, slab.first_sample).data, whole.type, slab.samples, box, whole.channels};
}

Transfers Folding::unfold(const Tensor& folded, const Tensor& to, int64_t first_channel) const {
  const Box box = fine.intersect(to.box).intersect(folded.box.refine(stride));
  if (box.empty()) return {};
  const int64_t channels = folded.channels / product(stride);
  Transfers list;
  for_each_voxel(Box::of_size(stride), [&](const Int3& phase) {
    const Box part{per_axis([&](int a) { return ceil_div(box.low[a] - phase[a], stride[a]); }),
                   per_axis([&](int a) { return ceil_div(box.high[a] - phase[a], stride[a]); })};
    const Int3 corner = part.refine(stride).shift(phase).low;
    list.push_back({{to.samples, part.size(), channels},
                    folded.view(part.low, 0, std::ssize(list) * channels),
                    kernels::strided(to.view(corner, 0, first_channel), stride)});
  });
  return list;
}

Tensor Feature::shape() const {
  if (!folding) return {nullptr, raw.type, raw.samples, raw.box, raw.channels};
  return {nullptr, raw.type, raw.samples, folding->fine, raw.channels / product(folding->stride)};
}

void Feature::gather(Transfers& list, const Tensor& to, int64_t first_sample, int64_t first_channel) const {
  if (!folding) return gather_ghosts(list, {raw}, to, first_sample, first_channel);
  for (kernels::Transfer& tap : folding->unfold(slab_of(raw, {first_sample}, raw.box), to, first_channel)) {
    tap.activation = activation.from_sample(first_sample);
    list.push_back(tap);
  }
}

void Feature::gather_ghosts(Transfers& list, const std::vector<exec::OwnedTensor>& ghosts, const Tensor& to,
                            int64_t first_sample, int64_t first_channel) const {
  for (const Tensor& from : ghosts) {
    const Box box = from.box.intersect(to.box);
    list.push_back({{to.samples, box.size(), from.channels},
                    from.view(box.low, first_sample),
                    to.view(box.low, 0, first_channel),
                    activation.from_sample(first_sample)});
  }
}

void record_activation(exec::Recorder& recorder, const Feature& feature, const Tensor& to) {
  Transfers list;
  feature.gather(list, to);
  recorder.launch_together(std::move(list));
}

}  // namespace shardseg::nn
