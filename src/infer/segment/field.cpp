#include "infer/segment/field.h"

#include "infer/segment/device_table.h"
#include "kernels/kernel.h"
#include "shardseg/error.h"

namespace shardseg::infer {

Field::Field(Device& device, const data::CaseGrid& grid, const Tiling& tiling, const Int3& tile,
             const Int3& size, int64_t channels, const std::vector<int32_t>& partners)
    : device_(device),
      content_(grid.content),
      memory_(device.allocate(product(size) * channels * sizeof(float))),
      ring_{memory_.get(), DType::fp32, 1, Box::of_size(size), channels},
      partners_(partners.empty() ? nullptr : upload_table(device, partners)),
      partner_count_(static_cast<int32_t>(partners.size() / swaps_.size())) {
  for (size_t i = 0; i < partners.size(); ++i)
    swaps_[i / partner_count_] |= partners[i] != static_cast<int32_t>(i % partner_count_);
  const Int3 stride = ring_.view().stride;
  for (int a = 0; a < 3; ++a) {
    const auto offset = [&](int64_t voxel) { return (a == 0 ? voxel % size[0] : voxel) * stride[a]; };
    std::vector<kernels::Tap> taps;
    for (int64_t walk = 0; walk < tiling[a].length(); ++walk) {
      const data::Blend& blend = tiling[a].blend(walk);
      taps.push_back({offset(blend.first), offset(blend.second), blend.weight});
    }
    if (grid.flipped[a]) std::reverse(taps.begin(), taps.end());
    taps_[grid.axes[a]] = upload_table(device, taps);
    const AxisWeights weights = tiling[a].weights(tile[a]);
    weights_[a] = upload_table(device, weights.table);
    holders_[a] = weights.holders;
    least_weight_ = weights.least;
  }
}

Field::~Field() {
  try {
    device_.synchronize();
  } catch (const Error&) {
    // A device that has failed says so again at its next use.
  }
}

template <class Visit>
void Field::each_stretch(const Box& box, Visit visit) const {
  const int64_t depth = ring_.box.high[0];
  for (int64_t first = box.low[0]; !box.empty() && first < box.high[0];) {
    const int64_t end = std::min(box.high[0], round_up(first + 1, depth));
    visit(box.planes(first, end),
          ring_.view({first % depth, box.low[1] - box_.low[1], box.low[2] - box_.low[2]}));
    first = end;
  }
}

void Field::move_to(const Box& box) {
  box_ = box;
  opened_ = box.low[0];
}

void Field::open_planes(int64_t end) {
  each_stretch(box_.intersect(box_.planes(opened_, end)), [&](const Box& planes, const View& view) {
    device_.launch(kernels::Fill{{1, planes.size(), ring_.channels}, view}, Stream::compute);
  });
  opened_ = std::max(opened_, end);
}

void Field::blend(const Tensor& output, const kernels::Activation& activation, const Tile& tile,
                  float scale) {
  const Box whole = tile.box();
  const Box wanted = unmirror(output.box, whole, tile.flips).intersect(tile.kept()).intersect(box_);
  each_stretch(wanted, [&](const Box& part, const View& sum) {
    const Int3 corner = per_axis(
        [&](int a) { return tile.flips[a] ? whole.high[a] - 1 - part.low[a] : part.low[a] - whole.low[a]; });
    kernels::BlendTile op{{1, part.size(), ring_.channels}, output.view(corner), activation, sum, {}, scale};
    for (int a = 0; a < 3; ++a) {
      if (tile.flips[a]) op.tile.stride[a] *= -1;
      const int64_t row = tile.placements[a].weights + (part.low[a] - whole.low[a]);
      op.weights[a] = as<float>(weights_[a]) + row * (1 + holders_[a]);
      op.holders[a] = holders_[a];
    }
    op.least = least_weight_;
    // The sums go over to the mirror image's numbering while it is added.
    const bool swaps = swaps_[number_of(tile.flips)];
    const kernels::SwapChannels swap{{1, part.size(), 1},
                                     sum,
                                     as<int32_t>(partners_) + number_of(tile.flips) * partner_count_,
                                     partner_count_};
    if (swaps) device_.launch(swap, Stream::compute);
    device_.launch(op, Stream::compute);
    if (swaps) device_.launch(swap, Stream::compute);
  });
}

void Field::sample(const Box& file_box, float* to) const {
  const Tensor rows{to, DType::fp32, 1, file_box, ring_.channels};
  const Int3 stride = ring_.view().stride;
  kernels::SampleField op{kernels::domain_of(rows),
                          as<float>(memory_),
                          -box_.low[1] * stride[1] - box_.low[2] * stride[2],
                          {},
                          rows.view()};
  for (int a = 0; a < 3; ++a) op.taps[a] = as<kernels::Tap>(taps_[a]) + (file_box.low[a] - content_.low[a]);
  device_.launch(op, Stream::compute);
}

}  // namespace shardseg::infer
