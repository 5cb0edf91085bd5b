#include "infer/segment/tile_runner.h"

#include <span>
#include <utility>

#include "infer/segment/device_table.h"
#include "nn/file/parameters.h"

namespace shardseg::infer {

TileRunner::TileRunner(Runtime& runtime, const std::vector<Member>& members, DType type, int team_size)
    : device_(*runtime.device), members_(members), type_(type), uploaded_(device_.create_event()) {
  if (team_size > 1) {
    grid_ = {{team_size, 1, 1}, runtime.world.size() / team_size, runtime.world.rank()};
    team_ = runtime.world.split(grid_.replica());
    teams_ = dist::Teams(*runtime.communicator, grid_);
  }
  for (const Member& member : members) {
    parameters_.push_back(nn::upload_parameters(device_, member.network, member.model->weights));
  }
}

void TileRunner::release() {
  tiles_.clear();
  constant_.reset();
  passes_.clear();
  staging_ = image_ = parcel_ = nullptr;
  convolutions_.reset();
}

void TileRunner::prepare(const std::vector<Int3>& tiles) {
  if (tiles == tiles_) return;
  release();  // The budget has no room for both.
  convolutions_.emplace(device_);

  SharedBuffers sizes;
  for (size_t m = 0; m < members_.size(); ++m) {
    sizes.make_room_for(passes_.emplace_back(*convolutions_, members_[m], tiles[m], grid_, type_));
  }
  const Memory arena = device_.allocate(sizes.arena);
  staging_ = device_.allocate_pinned(sizes.image);
  image_ = device_.allocate(sizes.image);
  parcel_ = device_.allocate(sizes.parcel);
  for (size_t m = 0; m < members_.size(); ++m) {
    passes_[m].bind(device_, teams_, as<float>(parameters_[m]), image_, arena);
  }
  tiles_ = tiles;
}

void TileRunner::run(size_t member, const std::function<void(float*)>& fill) {
  TilePass& pass = passes_[member];
  device_.synchronize(uploaded_);
  fill(as<float>(staging_));
  // The output of a constant tile is still in the arena, if the last one was the same.
  const std::span image(as<float>(staging_), pass.image_bytes() / sizeof(float));
  const auto voxel = image.first(std::min<size_t>(members_[member].model->channels, image.size()));
  const bool is_constant =
      team_.size() == 1 && std::equal(image.begin() + std::ssize(voxel), image.end(), image.begin());
  const auto now =
      is_constant ? std::optional(std::pair(member, std::vector(voxel.begin(), voxel.end()))) : std::nullopt;
  if (std::exchange(constant_, now) == now && is_constant) return;
  device_.copy(image_.get(), staging_.get(), pass.image_bytes(), CopyKind::to_device, Stream::compute);
  device_.record(uploaded_, Stream::compute);
  pass.run();
}

void TileRunner::deliver(size_t member, const std::function<bool(int, const Box&)>& wants,
                         const std::function<void(const Tensor&, const kernels::Activation&)>& take) {
  const TilePass& pass = passes_[member];
  take(pass.output(), pass.activation());
  if (team_.size() == 1) return;

  const int self = team_.rank();
  const int64_t planes = pass.parcel_planes();
  for (int source = 0; source < team_.size(); ++source) {
    const Box whole = pass.box(source);
    for_each_block(whole, {planes, whole.size()[1], whole.size()[2]}, [&](const Box& part) {
      Tensor parcel = pass.output();
      parcel.data = source == self ? parcel.view(part.low).data : parcel_.get();
      parcel.box = part;
      if (source == self) {
        std::vector<Message> sends;
        for (int rank = 0; rank < team_.size(); ++rank) {
          if (rank != self && wants(rank, part)) sends.push_back({rank, parcel.data, parcel.bytes()});
        }
        if (!sends.empty()) teams_[dist::Team::shards].exchange(sends, {}, Stream::compute);
      } else if (wants(self, part)) {
        teams_[dist::Team::shards].exchange({}, std::array{Message{source, parcel.data, parcel.bytes()}},
                                            Stream::compute);
        take(parcel, pass.activation());
      }
    });
  }
}

}  // namespace shardseg::infer
