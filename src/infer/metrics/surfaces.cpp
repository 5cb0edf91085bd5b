#include "infer/metrics/surfaces.h"

#include "core/packing.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {

Surfaces::Surfaces(Membership membership, size_t structures, const std::filesystem::path& scratch)
    : membership_(std::move(membership)), patches_(structures), spill_(scratch) {}

std::optional<Surfaces> Surfaces::pooled(const Group& group) const {
  constexpr size_t kMessageBytes = 4 << 20;
  if (group.size() == 1) return std::nullopt;
  Surfaces all({}, patches_.size(), scratch());
  size_t structure = 0;
  size_t next = 0;
  for (int source = 0; source < group.size();) {
    Packer packer;
    while (source == group.rank() && structure < patches_.size() && packer.bytes.size() < kMessageBytes) {
      if (next == patches_[structure].size()) {
        ++structure, next = 0;
        continue;
      }
      const Patch& patch = patches_[structure][next++];
      packer(structure, patch.bounds, tree(patch));
    }
    packer(patches_.size());
    const std::string message = group.broadcast(std::move(packer.bytes), source);
    if (message.size() == sizeof(size_t)) ++source;
    Unpacker unpacker(message);
    for (size_t owner = 0; unpacker(owner), owner < patches_.size();) {
      Box bounds;
      std::vector<TreePoint> points;
      unpacker(bounds, points);
      all.patches_[owner].push_back({bounds, all.spill_.append(points)});
    }
  }
  return all;
}

void Surfaces::add(const Box& box, std::span<const int16_t> classes) {
  const Box held = box.grow({1, 1, 1});
  const int64_t row = held.size()[2];
  const int64_t plane = held.size()[1] * row;
  const std::array<int64_t, 6> neighbours{-1, 1, -row, row, -plane, plane};

  std::vector<std::vector<TreePoint>> found(patches_.size());
  for_each_block(box, {kBlockEdge, kBlockEdge, kBlockEdge}, [&](const Box& block) {
    const int64_t width = block.size()[2];
    for_each_block(block, {1, 1, width}, [&](const Box& line) {
      const int16_t* voxel = &classes[offset_in(held, line.low)];
      const auto d = static_cast<uint8_t>(line.low[0] - block.low[0]);
      const auto h = static_cast<uint8_t>(line.low[1] - block.low[1]);
      for (int64_t w = 0; w < width; ++w, ++voxel) {
        if (*voxel < 0) continue;
        for (const int structure : membership_[*voxel]) {
          const auto outside = [&](int64_t step) {
            return voxel[step] != *voxel && !belongs(voxel[step], structure);
          };
          if (std::none_of(neighbours.begin(), neighbours.end(), outside)) continue;
          found[structure].push_back({{d, h, static_cast<uint8_t>(w)}});
        }
      }
    });
    for (size_t s = 0; s < found.size(); ++s) {
      if (!found[s].empty()) add_patch(static_cast<int>(s), block.low, found[s]);
      found[s] = std::vector<TreePoint>();
    }
  });
}

bool Surfaces::belongs(int16_t number, int structure) const {
  if (number < 0) return false;
  const std::vector<int>& structures = membership_[number];
  return std::find(structures.begin(), structures.end(), structure) != structures.end();
}

void Surfaces::add_patch(int structure, const Int3& corner, std::vector<TreePoint>& points) {
  Box bounds{{kBlockEdge, kBlockEdge, kBlockEdge}, {}};
  for (const TreePoint& point : points) {
    for (int a = 0; a < 3; ++a) {
      bounds.low[a] = std::min<int64_t>(bounds.low[a], point.at[a]);
      bounds.high[a] = std::max<int64_t>(bounds.high[a], point.at[a] + 1);
    }
  }
  for (TreePoint& point : points) {
    for (int a = 0; a < 3; ++a) point.at[a] -= bounds.low[a];
  }
  arrange_as_tree(points);
  patches_[structure].push_back({bounds.shift(corner), spill_.append(points)});
}

}  // namespace shardseg::infer
