#pragma once

#include "infer/objects/fragment_volume.h"

namespace shardseg::infer {

/// The objects of a volume, numbered from 1 by their first voxels.
class Objects {
 public:
  /// Collective over the group of `fragments`, which must outlive this.
  Objects(const FragmentVolume& fragments, const ObjectRule& rule, const Group& group = {});

  int64_t count() const { return count_; }
  const FragmentVolume& fragments() const { return fragments_; }

  /// Of this rank's cells. Each voxel gets its id, or with `labels` that of its class.
  template <class T>
  void read(const Box& box, T* values, const std::vector<int64_t>* labels = nullptr) const {
    std::fill_n(values, box.voxels(), labels != nullptr ? static_cast<T>(labels->front()) : T{});
    fragments_.each_run(box, [&](int64_t offset, int64_t length, int32_t fragment) {
      const Fate& fate = fates_[fragment];
      std::fill_n(values + offset, length,
                  static_cast<T>(labels != nullptr ? (*labels)[fate.class_number] : fate.id));
    });
  }

  /// On the root: a CSV row for each, with the value that `labels` has for its class.
  std::string table(const std::vector<int64_t>& labels, const io::Geometry& geometry) const;

 private:
  /// Both are 0 for a fragment that is dropped.
  struct Fate {
    int32_t id = 0;
    int32_t class_number = 0;
  };

  void number(const ObjectRule& rule);

  const FragmentVolume& fragments_;
  std::vector<Fate> fates_;
  std::vector<Fragment> objects_;
  int64_t count_ = 0;
};

}  // namespace shardseg::infer
