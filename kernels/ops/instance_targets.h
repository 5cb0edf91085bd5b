#pragma once

#include "kernels/ops/instance_outputs.h"
#include "kernels/ops/sample_source.h"

// Targets are made from ids that have been warped, so they are exact however a sample is turned or scaled. A
// rank warps the margin that its targets read, and so asks no other.

namespace shardseg::kernels {

/// The ids of a batch, as [sample][grown box]. Every 64-bit value is an id, so the classes say which are
/// known.
struct WarpedIds {
  int64_t* ids = nullptr;
  int16_t* classes = nullptr;

  SHARDSEG_HD static int64_t index(const Box& grown, int64_t n, const int64_t (&voxel)[3]) {
    for (int a = 0; a < 3; ++a) n = n * (grown.high[a] - grown.low[a]) + voxel[a] - grown.low[a];
    return n;
  }
};

/// As SampleWarp does with classes. The domain is the grown box, with one channel.
struct WarpIds {
  static constexpr const char* kName = "warp ids";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  StagedSamples staged;
  WarpedIds to;

  void operands(auto& use) const {
    use.reads(staged.data, domain.samples * staged.layout.sample_bytes);
    use.writes(to.ids, domain.elements());
    use.writes(to.classes, domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const StagingLayout& layout = staged.layout;
    const int64_t voxel[3] = {at.d + layout.grown.low[0], at.h + layout.grown.low[1],
                              at.w + layout.grown.low[2]};
    const bool is_read = staged.is_near(at, layout.id_reach[0], layout.id_reach[1], layout.id_reach[2]);
    const Label label = is_read ? source_of(at, voxel) : Label{0, SampleSource::kOutside};
    const int64_t index = WarpedIds::index(layout.grown, at.n, voxel);
    to.ids[index] = label.id;
    to.classes[index] = label.kind;
  }

 private:
  struct Label {
    int64_t id;
    int16_t kind;

    SHARDSEG_HD bool operator==(const Label& other) const { return id == other.id && kind == other.kind; }
  };

  SHARDSEG_HD Label label_at(const Site& at, int64_t index) const {
    const SamplePlan& plan = staged.plan(at);
    const int16_t kind = SampleSource{staged}.class_at(at, index);
    if (kind <= 0) return {0, kind};
    switch (plan.id_bytes) {
      case 1: return {staged.source<uint8_t>(plan.ids_at, index), kind};
      case 2: return {staged.source<uint16_t>(plan.ids_at, index), kind};
      case 4: return {staged.source<uint32_t>(plan.ids_at, index), kind};
      default: return {staged.source<int64_t>(plan.ids_at, index), kind};
    }
  }

  SHARDSEG_HD Label source_of(const Site& at, const int64_t (&voxel)[3]) const {
    const SampleSource source{staged};
    int32_t corner[3];
    float beyond[3];
    source.locate(at, voxel, corner, beyond);
    if (!staged.plan(at).blended)
      return label_at(at, SampleSource::find(source.row_at(at, corner[0], corner[1]), corner[2]));
    int64_t index[8];
    float weight[8];
    source.corners(at, corner, beyond, index, weight);
    Label seen[8];
    for (int k = 0; k < 8; ++k) seen[k] = label_at(at, index[k]);
    return seen[SampleSource::winner(seen, weight)];
  }
};

/// Turns each voxel's class into the code of its targets. The domain is the owned box, with one channel.
struct InstanceTargets {
  static constexpr const char* kName = "instance targets";
  static constexpr Lanes kLanes = kScalar;
  static constexpr int kDirections = 26;

  Domain domain;
  Box owned;
  Box grown;
  WarpedIds from;
  int16_t* classes = nullptr;          // [sample][owned box]. It may take an unlabelled voxel for background.
  int32_t around_core[kDirections]{};  // Offsets in `from`.

  void operands(auto& use) const {
    use.reads(from.ids, domain.samples * grown.voxels());
    use.reads(from.classes, domain.samples * grown.voxels());
    use.updates(classes, domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const int64_t voxel[3] = {at.d + owned.low[0], at.h + owned.low[1], at.w + owned.low[2]};
    const int64_t here = WarpedIds::index(grown, at.n, voxel);
    int16_t& result = classes[WarpedIds::index(owned, at.n, voxel)];
    if (from.classes[here] < 0) return;
    const int64_t id = from.ids[here];
    const auto differs = [&](int64_t offset) {
      return from.ids[here + offset] != id && from.classes[here + offset] >= 0;
    };
    int code = id != 0 ? 1 << instance::kObject : 0;
    int64_t stride = 1;
    for (int a = 2; a >= 0; stride *= grown.high[a] - grown.low[a], --a) {
      for (int side = 0; side < 2; ++side) {
        const int64_t next = here + (side == 1 ? stride : -stride);
        const int bit = 1 << instance::joined(a, side == 1);
        if (from.classes[next] < 0) code |= bit << instance::kUnknownShift;
        if (id != 0 && from.ids[next] == id) code |= bit;
      }
    }
    bool is_core = id != 0;
    for (int k = 0; is_core && k < kDirections; ++k) is_core = !differs(around_core[k]);
    result = static_cast<int16_t>(code | (is_core ? 1 << instance::kCore : 0));
  }
};

}  // namespace shardseg::kernels
