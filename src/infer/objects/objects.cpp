#include "infer/objects/objects.h"

#include "core/packing.h"
#include "dist/job/agree.h"

namespace shardseg::infer {

Objects::Objects(const FragmentVolume& fragments, const ObjectRule& rule, const Group& group)
    : fragments_(fragments) {
  dist::agree(group, [&] {
    if (group.is_root()) number(rule);
  });
  count_ = dist::sum_over(group, std::ssize(objects_));
  const std::vector<int32_t>& firsts = fragments.firsts();
  for (int rank = 1; rank < group.size(); ++rank) {
    const std::string theirs = group.broadcast(
        group.is_root() ? pack(std::vector(fates_.begin() + firsts[rank], fates_.begin() + firsts[rank + 1]))
                        : "");
    if (rank == group.rank()) fates_ = unpack<std::vector<Fate>>(theirs);
  }
}

void Objects::number(const ObjectRule& rule) {
  const std::vector<Fragment>& parts = fragments_.fragments();
  RegionGraph graph = fragments_.graph(rule);
  std::vector<int32_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t part) { return parts[part].first; });
  fates_.resize(parts.size());
  for (const int32_t part : order) {
    const int32_t leader = graph.leader_of(part);
    if (graph.voxels_of(leader) < rule.drop_below) continue;
    if (fates_[leader].id == 0) {
      objects_.emplace_back();
      fates_[leader] = {static_cast<int32_t>(objects_.size()), parts[part].class_number};
    }
    fates_[part] = fates_[leader];
    objects_[fates_[part].id - 1].merge(parts[part]);
  }
}

std::string Objects::table(const std::vector<int64_t>& labels, const io::Geometry& geometry) const {
  const Double3 spacing = geometry.spacing.value_or(Double3{1, 1, 1});
  const std::string unit = geometry.spacing ? to_string(geometry.unit) : "voxels";
  std::string csv =
      "id,label,voxels,volume,centre_d,centre_h,centre_w,first_d,first_h,first_w,end_d,end_h,end_w,unit\n";
  for (int64_t id = 1; const Fragment& object : objects_) {
    const auto voxels = static_cast<double>(object.voxels);
    const auto centre = [&](int a) { return static_cast<double>(object.sums[a]) / voxels * spacing[a]; };
    const auto& [first, end] = object.box;
    csv += fmt::format("{},{},{},{:.10g},{:.10g},{:.10g},{:.10g},{},{},{},{},{},{},{}\n", id++,
                       labels[object.class_number], object.voxels,
                       voxels * spacing[0] * spacing[1] * spacing[2], centre(0), centre(1), centre(2),
                       first[0], first[1], first[2], end[0], end[1], end[2], unit);
  }
  return csv;
}

}  // namespace shardseg::infer
