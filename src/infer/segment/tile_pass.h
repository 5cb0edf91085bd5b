#pragma once

#include <optional>

#include "exec/program.h"
#include "infer/segment/member.h"
#include "kernels/ops/activation.h"

namespace shardseg::infer {

/// One model's forward pass over a tile of one size, on one rank of a team.
class TilePass {
 public:
  /// Only plans. `team` says how many ranks share the tile, and which one this is.
  TilePass(exec::ConvolutionCache& convolutions, const Member& member, const Int3& tile,
           const dist::ProcessGrid& team, DType type);
  TilePass(const TilePass&) = delete;
  TilePass& operator=(const TilePass&) = delete;

  /// What a rank of the team reads of the tile, and computes.
  Box box(int rank) const { return grid_.box(rank, tile_); }

  size_t arena_bytes() const { return plan_.cost().arena_bytes; }
  size_t image_bytes() const { return box(grid_.shard()).voxels() * member_.model->channels * sizeof(float); }
  /// Ranks pass their output on in runs of this many planes, which take at most `parcel_bytes`.
  int64_t parcel_planes() const;
  size_t parcel_bytes() const;

  /// `image` is where the input will be, as [D][H][W][channel].
  void bind(Device& device, const dist::Teams& teams, const float* parameters, Memory image, Memory arena);
  void run() { program_->run(); }
  /// In the arena, until another pass runs there.
  const Tensor& output() const { return output_; }
  const kernels::Activation& activation() const { return activation_; }

 private:
  void record(exec::Recorder& recorder);
  size_t plane_bytes() const;

  const Member& member_;
  Int3 tile_;
  dist::ProcessGrid grid_;
  DType type_;
  const float* parameters_ = nullptr;
  Memory image_;
  Tensor output_;
  kernels::Activation activation_;
  exec::ProgramPlan plan_;  // Records, so it comes after all that recording uses.
  std::optional<exec::Program> program_;
};

/// What passes that take turns can share: each buffer is as large as any of them needs.
struct SharedBuffers {
  size_t arena = 0;
  size_t image = 0;  // Once on the device, and once on the host.
  size_t parcel = 0;

  void make_room_for(const TilePass& pass);
  size_t bytes() const { return arena + 2 * image + parcel; }
};

}  // namespace shardseg::infer
