#include "train/agreement.h"

#include <sstream>

#include "core/fail.h"
#include "dist/job/peer_wait.h"

namespace shardseg::training {

void require_same_config(const Config& config, const Group& world) {
  std::istringstream mine(config.to_json());
  std::istringstream roots(world.broadcast(mine.str()));
  for (std::string own, root; std::getline(mine, own) && std::getline(roots, root);) {
    if (own == root) continue;
    refuse(
        "The ranks have different configs: rank 0 has {} and rank {} has {}. Start all with the same file "
        "and flags.",
        root.substr(root.find_first_not_of(' ')), world.rank(), own.substr(own.find_first_not_of(' ')));
  }
}

Config agreed(Config config, const Group& world) {
  require_same_config(config, world);
  dist::set_peer_timeout(config.parallel.timeout);
  return config;
}

}  // namespace shardseg::training
