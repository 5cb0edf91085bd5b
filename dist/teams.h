#pragma once

#include <memory>

#include "dist/process_grid.h"
#include "shardseg/communicator.h"

namespace shardseg::dist {

/// Who takes part in a collective. `gradients` spans all ranks like `world`, but buckets travel beside the
/// other traffic, and so need a communicator of their own.
enum class Team : uint8_t { world, shards, gradients };

class Teams {
 public:
  /// For a rank that works alone, and records no communication.
  Teams() = default;
  /// Collective. `world` must outlive this.
  Teams(Communicator& world, const ProcessGrid& grid)
      : world_(&world), shards_(world.split(grid.replica())), gradients_(world.split(0)) {}

  Communicator& operator[](Team team) const {
    if (team == Team::world) return *world_;
    return team == Team::shards ? *shards_ : *gradients_;
  }
  bool capturable() const { return world_ == nullptr || world_->size() == 1 || world_->capturable(); }

 private:
  Communicator* world_ = nullptr;
  std::unique_ptr<Communicator> shards_;
  std::unique_ptr<Communicator> gradients_;
};

}  // namespace shardseg::dist
