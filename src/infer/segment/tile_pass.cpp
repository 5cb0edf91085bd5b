#include "infer/segment/tile_pass.h"

#include "nn/graph/forward_pass.h"
#include "nn/graph/layout.h"

namespace shardseg::infer {
namespace {

constexpr size_t kParcelBytes = size_t{4} << 20;

dist::ProcessGrid laid_out(dist::ProcessGrid team, const nn::Network& network, const Int3& tile) {
  team.shards = nn::choose_shards(network, tile, 1, team.shard_count());
  return team;
}

}  // namespace

TilePass::TilePass(exec::ConvolutionCache& convolutions, const Member& member, const Int3& tile,
                   const dist::ProcessGrid& team, DType type)
    : member_(member),
      tile_(tile),
      grid_(laid_out(team, member.network, tile)),
      type_(type),
      plan_(convolutions, grid_, [this](exec::Recorder& recorder) { record(recorder); }) {}

void TilePass::record(exec::Recorder& recorder) {
  const exec::OwnedTensor image{{image_.get(), DType::fp32, 1, box(grid_.shard()), member_.model->channels},
                                image_};
  const nn::Feature result = nn::record_forward(
      recorder, member_.network, parameters_, type_, tile_, image,
      member_.defers_head() ? nn::ForwardOutput::last_features : nn::ForwardOutput::logits);
  output_ = result.raw;
  activation_ = result.activation;
}

size_t TilePass::plane_bytes() const {
  int64_t voxels = 1;
  for (const Box& part : grid_.boxes(tile_)) voxels = std::max(voxels, part.planes(0, 1).voxels());
  return voxels * output_.channels * size_of(output_.type);
}

int64_t TilePass::parcel_planes() const {
  return std::clamp<int64_t>(static_cast<int64_t>(kParcelBytes / plane_bytes()), 1, tile_[0]);
}

size_t TilePass::parcel_bytes() const {
  return grid_.shard_count() == 1 ? 0 : parcel_planes() * plane_bytes();
}

void TilePass::bind(Device& device, const dist::Teams& teams, const float* parameters, Memory image,
                    Memory arena) {
  parameters_ = parameters;
  image_ = std::move(image);
  program_.emplace(plan_, device, teams, std::move(arena));
}

void SharedBuffers::make_room_for(const TilePass& pass) {
  arena = std::max(arena, pass.arena_bytes());
  image = std::max(image, pass.image_bytes());
  parcel = std::max(parcel, pass.parcel_bytes());
}

}  // namespace shardseg::infer
