#include "infer/objects/region_graph.h"

#include <set>

#include "core/stop.h"

namespace shardseg::infer {

void ContactSums::add(int32_t one, int32_t other, int affinity) {
  if (one > other) std::swap(one, other);
  if (last_ == nullptr || last_->one != one || last_->other != other)
    last_ = &sums_.try_emplace(int64_t{one} << 32 | other, Contact{one, other}).first->second;
  last_->affinity += affinity;
  ++last_->pairs;
}

void ContactSums::move_to(std::vector<Contact>& contacts) {
  const auto first = std::ssize(contacts);
  for (const auto& entry : sums_) contacts.push_back(entry.second);
  std::ranges::sort(contacts.begin() + first, contacts.end(), {},
                    [](const Contact& contact) { return std::pair(contact.one, contact.other); });
  *this = {};
}

RegionGraph::RegionGraph(std::vector<int64_t> voxels, const std::vector<Contact>& contacts)
    : sets_(voxels.size()), voxels_(std::move(voxels)), ties_(voxels_.size()) {
  for (const Contact& contact : contacts) {
    Tie& tie = ties_[contact.one][contact.other];
    tie = ties_[contact.other][contact.one] = {tie.affinity + contact.affinity, tie.pairs + contact.pairs};
  }
  for (const Contact& contact : this->contacts())
    strongest_.emplace(Tie{contact.affinity, contact.pairs}.mean(), contact.one, contact.other);
}

int32_t RegionGraph::join(int32_t one, int32_t other) {
  // The one with fewer neighbours moves, which keeps a large region's many merges cheap.
  if (ties_[one].size() < ties_[other].size()) std::swap(one, other);
  sets_.attach(other, one);
  voxels_[one] += voxels_[other];
  for (const auto& [neighbour, moved] : ties_[other]) {
    ties_[neighbour].erase(other);
    if (neighbour == one) continue;
    Tie& tie = ties_[one][neighbour];
    tie = ties_[neighbour][one] = {tie.affinity + moved.affinity, tie.pairs + moved.pairs};
    strongest_.emplace(tie.mean(), one, neighbour);
  }
  ties_[other].clear();
  return one;
}

void RegionGraph::merge_from(double least) {
  while (!strongest_.empty() && std::get<0>(strongest_.top()) >= least * kFullAffinity) {
    stop_if_requested();
    const auto [mean, one, other] = strongest_.top();
    strongest_.pop();
    const auto tie = ties_[one].find(other);
    if (tie != ties_[one].end() && tie->second.mean() == mean) join(one, other);
  }
}

void RegionGraph::absorb_below(int64_t voxels) {
  std::set<std::pair<int64_t, int32_t>> small;
  const auto note = [&](int32_t region) {
    if (voxels_[region] < voxels && !ties_[region].empty()) small.emplace(voxels_[region], region);
  };
  for (int32_t region = 0; region < std::ssize(ties_); ++region) note(region);
  while (!small.empty()) {
    stop_if_requested();
    const int32_t region = small.extract(small.begin()).value().second;
    const int32_t likeliest =
        std::ranges::max_element(ties_[region], {}, [](const auto& tie) { return tie.second.mean(); })->first;
    small.erase({voxels_[likeliest], likeliest});
    note(join(region, likeliest));
  }
}

std::vector<Contact> RegionGraph::contacts() const {
  std::vector<Contact> all;
  for (int32_t one = 0; one < std::ssize(ties_); ++one) {
    for (const auto& [other, tie] : ties_[one]) {
      if (one < other) all.push_back({one, other, tie.affinity, tie.pairs});
    }
  }
  return all;
}

}  // namespace shardseg::infer
