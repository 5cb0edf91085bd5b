#pragma once

#include "infer/store/boxes.h"
#include "infer/tiling/tiling.h"
#include "kernels/ops/activation.h"
#include "shardseg/device.h"

namespace shardseg::infer {

/// A tile on the network's grid.
struct Tile {
  std::array<TilePlacement, 3> placements;
  Int3 size{};
  Flips flips{};

  Box box() const {
    return Box::of_size(size).shift(per_axis([&](int a) { return placements[a].start; }));
  }
  Box kept() const {
    return {per_axis([&](int a) { return placements[a].kept.low; }),
            per_axis([&](int a) { return placements[a].kept.high; })};
  }
};

/// The blended output of one model's tiles, in device memory. It spans a block in H and W, and in D it is a
/// ring that holds the latest planes.
class Field {
 public:
  /// `partners` is a Member's.
  Field(Device& device, const data::CaseGrid& grid, const Tiling& tiling, const Int3& tile, const Int3& size,
        int64_t channels, const std::vector<int32_t>& partners);

  /// Waits for the device, which may still be using the memory.
  ~Field();
  Field(const Field&) = delete;
  Field& operator=(const Field&) = delete;

  /// Starts on another part of the network's grid.
  void move_to(const Box& box);
  /// Makes room for the planes before `end`, in place of the oldest.
  void open_planes(int64_t end);
  /// `output` is a part of the network's output for `tile`, in the coordinates of the mirrored tile.
  void blend(const Tensor& output, const kernels::Activation& activation, const Tile& tile, float scale);
  /// Interpolates a box of the file's grid, as one row of channels per voxel.
  void sample(const Box& file_box, float* to) const;

 private:
  /// Calls `visit(planes, view)` for the one or two stretches of the ring that hold `box`.
  template <class Visit>
  void each_stretch(const Box& box, Visit visit) const;

  Device& device_;
  Box content_;
  Memory memory_;
  Tensor ring_;
  std::array<Memory, 3> weights_;  // By the network's axes.
  std::array<int32_t, 3> holders_{};
  float least_weight_ = 0;
  std::array<Memory, 3> taps_;  // By the file's axes.
  Memory partners_;
  int32_t partner_count_;
  std::array<bool, 8> swaps_{};
  Box box_;
  int64_t opened_ = 0;
};

}  // namespace shardseg::infer
