#pragma once

#include "data/sparse/occupancy.h"
#include "infer/output/result_volume.h"

namespace shardseg::infer {

/// A case's volumes while all ranks of a crew write them, and a journal of the cells that are complete. An
/// entry is written after its cells, so a job that was killed at any moment can go on from the journal.
class Draft {
 public:
  struct Place {
    fs::path folder;              // For the journal. It is the draft's alone.
    std::vector<fs::path> files;  // One for each volume.
  };

  /// Collective. Takes up what the folder holds if that was begun for the same `purpose`, and else clears it.
  /// Empty if not all ranks see the folder.
  static std::optional<Draft> open(const Group& crew, Place place, std::vector<ResultVolume> volumes,
                                   const std::string& purpose);

  static void remove(const fs::path& folder);

  const io::CellGrid& grid() const { return writers_[0]->grid; }
  /// Of the grid, in the image's voxels, as are all boxes below.
  const Int3& origin() const { return volumes_[0].origin; }
  /// The cells that earlier jobs have completed.
  std::vector<Box> done() const;

  /// One thread at a time.
  void write(const std::vector<Box>& runs, const Segmentation& result);
  /// With a content for each volume.
  void write(const std::vector<Box>& runs, const std::vector<Content>& contents);
  /// Collective. The files are then complete.
  void finish(const Group& crew);

 private:
  struct Entry {
    Box cells;  // In the volumes' own voxels.
    std::vector<io::Tally> tallies;

    template <class A>
    void fields(A& archive) {
      archive(cells, tallies);
    }
  };

  Draft(Place place, std::vector<ResultVolume> volumes)
      : place_(std::move(place)), volumes_(std::move(volumes)) {}

  fs::path journal() const { return place_.folder / "journal"; }
  void open_writers(bool resumed);
  bool was_begun(const std::string& purpose) const;
  std::vector<Entry> read_journal() const;

  Place place_;
  std::vector<ResultVolume> volumes_;
  std::vector<std::unique_ptr<io::CellWriter>> writers_;
  std::vector<Entry> earlier_;
  std::vector<Entry> own_;
};

}  // namespace shardseg::infer
