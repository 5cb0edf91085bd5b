// The exact distance transform, one axis after another, but only where it is asked for. The sweep runs along
// H. For one row h, each line of the target along H offers its nearest voxel. The lower envelope of those
// parabolas along W, and then along D, gives the distance at the source's voxels in that row.
#include "infer/metrics/distance_sweep.h"

#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "core/stop.h"

namespace shardseg::infer {
namespace {

constexpr int64_t kSlab = Surfaces::kBlockEdge;
static_assert(kSlab == 64, "A line keeps the rows of a slab in one word.");
constexpr int32_t kFar = 1 << 30;

/// Of a line along H, by the axis that varies slower and the one that varies faster.
using Place = std::pair<int32_t, int32_t>;

struct Line {
  Place place;
  uint64_t rows = 0;  // Of one slab: those where the line meets the surface.
};

/// One surface, in slabs along H.
class Slabs {
 public:
  Slabs(const Surfaces& surfaces, size_t structure, int slow_axis) : surfaces_(surfaces), slow_(slow_axis) {
    for (const Surfaces::Patch& patch : surfaces.patches(structure))
      patches_[patch.bounds.low[1] / kSlab].push_back(&patch);
  }

  std::vector<int64_t> numbers() const {
    std::vector<int64_t> all;
    for (const auto& slab : patches_) all.push_back(slab.first);
    return all;
  }

  /// By place.
  std::vector<Line> lines(int64_t slab) const {
    stop_if_requested();
    std::vector<Line> all;
    if (!patches_.contains(slab)) return all;
    std::vector<uint64_t> rows(kSlab * kSlab);
    for (const Surfaces::Patch* patch : patches_.at(slab)) {
      const Int3& corner = patch->bounds.low;
      const std::vector<TreePoint> points = surfaces_.tree(*patch);
      const auto rows_of = [&](const TreePoint& point) -> uint64_t& {
        return rows[point.at[0] * kSlab + point.at[2]];
      };
      for (const TreePoint& point : points)
        rows_of(point) |= uint64_t{1} << (corner[1] + point.at[1]) % kSlab;
      for (const TreePoint& point : points) {
        if (rows_of(point) == 0) continue;
        all.push_back({{corner[slow_] + point.at[slow_], corner[2 - slow_] + point.at[2 - slow_]},
                       std::exchange(rows_of(point), 0)});
      }
    }
    std::sort(all.begin(), all.end(), [](const Line& a, const Line& b) { return a.place < b.place; });
    return all;
  }

 private:
  const Surfaces& surfaces_;
  int slow_;
  std::map<int64_t, std::vector<const Surfaces::Patch*>> patches_;
};

/// The least of some parabolas height + (step * (x - apex))^2. Both apexes and questions come in rising
/// order.
class Envelope {
 public:
  explicit Envelope(double step) : step_(step) {}

  void clear() {
    pieces_.clear();
    current_ = 0;
  }

  void add(int64_t apex, double height) {
    const double position = step_ * static_cast<double>(apex);
    const Piece next{apex, height, position, height + position * position};
    // A piece goes if the next one overtakes it no later than it overtakes the one before.
    for (size_t n = pieces_.size(); n > 1; --n, pieces_.pop_back()) {
      const Piece& first = pieces_[n - 2];
      const Piece& last = pieces_[n - 1];
      if ((next.lifted - last.lifted) * (last.position - first.position) >
          (last.lifted - first.lifted) * (next.position - last.position))
        break;
    }
    pieces_.push_back(next);
  }

  double at(int64_t x) {
    double least = value(pieces_[current_], x);
    for (; current_ + 1 < pieces_.size() && value(pieces_[current_ + 1], x) <= least; ++current_) {
      least = value(pieces_[current_ + 1], x);
    }
    return least;
  }

 private:
  struct Piece {
    int64_t apex;
    double height;
    double position;
    double lifted;
  };

  double value(const Piece& piece, int64_t x) const {
    const double length = step_ * static_cast<double>(x - piece.apex);
    return piece.height + length * length;
  }

  double step_;
  std::vector<Piece> pieces_;
  size_t current_ = 0;
};

/// Every line of the target, by (d, w), with its nearest voxels around the slab at hand.
class Target {
 public:
  Target(const Surfaces& surfaces, size_t structure)
      : slabs_(surfaces, structure, 0), numbers_(slabs_.numbers()), spill_(surfaces.scratch()) {
    for (const int64_t slab : numbers_) {
      const size_t known = places_.size();
      for (const Line& line : slabs_.lines(slab)) places_.push_back(line.place);
      std::inplace_merge(places_.begin(), places_.begin() + static_cast<ptrdiff_t>(known), places_.end());
      places_.erase(std::unique(places_.begin(), places_.end()), places_.end());
    }
    before_.assign(places_.size(), -kFar);
    after_.assign(places_.size(), kFar);
    first_rows_.push_back(spill_.append(after_));
    for (auto slab = numbers_.rbegin(); slab != numbers_.rend(); ++slab) {
      for_each_line(*slab,
                    [&](size_t i, uint64_t rows) { after_[i] = row_at(*slab, std::countr_zero(rows)); });
      first_rows_.push_back(spill_.append(after_));
    }
  }

  const std::vector<Place>& places() const { return places_; }

  /// Slabs come in rising order.
  void turn_to(int64_t slab) {
    for (; passed_ < numbers_.size() && numbers_[passed_] < slab; ++passed_) {
      const int64_t left = numbers_[passed_];
      for_each_line(left,
                    [&](size_t i, uint64_t rows) { before_[i] = row_at(left, std::bit_width(rows) - 1); });
    }
    rows_.assign(places_.size(), 0);
    for_each_line(slab, [&](size_t i, uint64_t rows) { rows_[i] = rows; });
    const auto later = numbers_.end() - std::upper_bound(numbers_.begin(), numbers_.end(), slab);
    after_ = spill_.read<int32_t>(first_rows_[later]);
    first_row_ = slab * kSlab;
  }

  /// From a row of the slab to a line's nearest voxel, in voxels.
  int64_t gap(size_t line, int row) const {
    const uint64_t onwards = rows_[line] >> row;
    const uint64_t backwards = rows_[line] << (kSlab - 1 - row);
    return std::min<int64_t>(onwards != 0 ? std::countr_zero(onwards) : after_[line] - first_row_ - row,
                             backwards != 0 ? std::countl_zero(backwards) : first_row_ + row - before_[line]);
  }

 private:
  static int32_t row_at(int64_t slab, int64_t row) { return static_cast<int32_t>(slab * kSlab + row); }

  template <class Visit>
  void for_each_line(int64_t slab, Visit visit) const {
    size_t index = 0;
    for (const Line& line : slabs_.lines(slab)) {
      while (places_[index] != line.place) ++index;
      visit(index, line.rows);
    }
  }

  Slabs slabs_;
  std::vector<int64_t> numbers_;
  std::vector<Place> places_;
  Spill spill_;
  std::vector<Spill::Extent> first_rows_;  // Of each line, within the last 0, 1, 2... slabs.
  size_t passed_ = 0;
  int64_t first_row_ = 0;
  std::vector<uint64_t> rows_;
  std::vector<int32_t> before_;
  std::vector<int32_t> after_;
};

/// `voxels` are the source's in one row of the slab, by (w, d). `partial` is scratch.
std::vector<double> distances_in_row(const std::vector<Place>& voxels, const Target& target, int row,
                                     const Double3& spacing, std::vector<double>& partial) {
  std::vector<int32_t> columns;
  for (const Place& voxel : voxels) {
    if (columns.empty() || columns.back() != voxel.first) columns.push_back(voxel.first);
  }
  const std::vector<Place>& places = target.places();
  std::vector<int32_t> planes;
  partial.clear();  // By plane and column.
  Envelope along_w(spacing[2]);
  for (size_t line = 0; line < places.size(); along_w.clear()) {
    for (planes.push_back(places[line].first); line < places.size() && places[line].first == planes.back();
         ++line) {
      const double length = spacing[1] * static_cast<double>(target.gap(line, row));
      along_w.add(places[line].second, length * length);
    }
    for (const int32_t w : columns) partial.push_back(along_w.at(w));
  }
  std::vector<double> squares;
  Envelope along_d(spacing[0]);
  for (size_t column = 0; column < columns.size(); ++column, along_d.clear()) {
    for (size_t plane = 0; plane < planes.size(); ++plane)
      along_d.add(planes[plane], partial[plane * columns.size() + column]);
    while (squares.size() < voxels.size() && voxels[squares.size()].first == columns[column]) {
      squares.push_back(along_d.at(voxels[squares.size()].second));
    }
  }
  return squares;
}

}  // namespace

void sweep_distances(const Surfaces& from, const Surfaces& to, size_t structure, const Double3& spacing,
                     const TakeDistances& take) {
  const Slabs source(from, structure, 2);
  Target target(to, structure);
  std::vector<Place> voxels;
  std::vector<double> scratch;
  for (const int64_t slab : source.numbers()) {
    target.turn_to(slab);
    const std::vector<Line> lines = source.lines(slab);
    for (int row = 0; row < kSlab; ++row, voxels.clear()) {
      stop_if_requested();
      for (const Line& line : lines) {
        if ((line.rows >> row & 1) != 0) voxels.push_back(line.place);
      }
      if (!voxels.empty()) take(distances_in_row(voxels, target, row, spacing, scratch));
    }
  }
}

}  // namespace shardseg::infer
