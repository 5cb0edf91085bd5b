#include "infer/share/cell_work.h"

#include <future>
#include <map>
#include <set>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "core/packing.h"
#include "dist/job/agree.h"
#include "dist/job/dealer.h"

namespace shardseg::infer {
namespace {

/// Whole cells that one team predicts in one go.
struct Task {
  size_t part = 0;
  Box cells;
};

/// A mask can take long to look through, so the ranks share that.
data::Occupancy cells_to_do(const Group& crew, OpenCase& open, const Draft& draft) {
  data::Occupancy todo(Box::of_size(draft.grid().shape).shift(draft.origin()), draft.grid().cell,
                       draft.origin());
  std::vector<Box> mine;
  dist::agree(crew, [&] {
    int64_t turn = 0;
    for (const Box& part : open.parts) {
      todo.each_granule(part.intersect(open.wanted.region), [&](const Box& cell) {
        if (turn++ % crew.size() == crew.rank() && open.wanted.any(cell.intersect(part)))
          mine.push_back(cell);
      });
    }
  });
  for (const std::string& theirs : crew.all_gather(pack(mine))) {
    for (const Box& cell : unpack<std::vector<Box>>(theirs)) todo.set(cell);
  }
  return todo;
}

/// One rank's side of the work.
class CellWork {
 public:
  CellWork(Segmenter& segmenter, OpenCase& open, Draft& draft, const fs::path& image, const fs::path& scratch)
      : segmenter_(segmenter),
        open_(open),
        draft_(draft),
        image_(image),
        scratch_(scratch),
        todo_(cells_to_do(segmenter.crew(), open, draft)),
        total_(todo_.count(todo_.extent())) {
    for (const Box& done : draft.done()) todo_.set(done, false);
    earlier_ = total_ - todo_.count(todo_.extent());
    for (const Box& part : open.parts) add_tasks(part);
    // The longest first, so that the last ones leave little to wait for.
    std::ranges::stable_sort(
        tasks_, {}, [&](const Task& task) { return std::pair(task.part, -todo_.count(task.cells)); });
  }

  void run(const Segmenter::Watcher& watcher) {
    const Group& crew = segmenter_.crew();
    const Group& team = segmenter_.team();
    if (earlier_ > 0) inform("{}: going on from {} of its {} blocks.", image_.string(), earlier_, total_);
    dist::Dealer dealer(crew, std::ssize(tasks_), crew.rank() / team.size(), crew.size() / team.size());
    const std::function<void()> show = [&] {
      if (const int64_t cells = std::exchange(unreported_, 0); cells > 0) dealer.report(cells);
      if (watcher && !parts_.empty())
        watcher({parts_[0].plan, "block", std::min(earlier_ + dealer.progress(), total_), total_});
    };
    dist::agree(crew, [&] {
      try {
        work(dealer, show);
      } catch (const InputError&) {
        if (team.is_root()) dealer.give_up();
        throw;
      } catch (const Stopped&) {
        if (team.is_root()) dealer.give_up();
        throw;
      }
      if (crew.is_root()) dealer.await_others(show);
    });
    show();
    if (crew.size() == team.size() || tasks_.empty()) return;
    std::vector<int64_t> written = crew.all_gather_value(team.is_root() ? written_ : -1);
    std::erase(written, -1);
    inform("Each of {} writers took {} to {} of the {} blocks.", written.size(), std::ranges::min(written),
           std::ranges::max(written), total_ - earlier_);
  }

 private:
  void add_tasks(const Box& part) {
    const Box todo = todo_.bounds(part).intersect(part).intersect(open_.wanted.region);
    if (todo.empty()) return;
    const PlannedPart& planned =
        parts_.emplace_back(segmenter_.plan(open_, part, todo, draft_.grid(), draft_.origin()));
    // The blocks within one cell make one task.
    for (int64_t b = 0; b < planned.plan.blocks(); ++b) {
      const Box cells = todo_.widened(file_box(planned.grids[0], planned.plan.block(b)));
      if (!todo_.any(cells) || !seen_.insert(cells.low).second) continue;
      for (const Box& piece :
           segmenter_.has_fixed_blocks() ? std::vector{cells} : todo_.islands(cells, SIZE_MAX))
        tasks_.push_back({parts_.size() - 1, piece});
    }
  }

  void work(dist::Dealer& dealer, const std::function<void()>& show) {
    const Group& team = segmenter_.team();
    std::unique_ptr<BlockSweeper> sweeper;
    show();
    for (;;) {
      const auto next =
          unpack<int64_t>(team.broadcast(pack(team.is_root() ? dealer.next().value_or(-1) : -1)));
      if (next < 0) break;
      const Task& task = tasks_[next];
      if (!sweeper || &sweeper->part() != &parts_[task.part]) {
        sweeper.reset();  // The budget has no room for two.
        sweeper.reset(new BlockSweeper(segmenter_.sweeper(open_, parts_[task.part])));
      }
      predict(task, *sweeper, show);
    }
  }

  /// A layer of cells is written as soon as the sweep has left it.
  void predict(const Task& task, BlockSweeper& sweeper, const std::function<void()>& show) {
    const data::CaseGrid& grid = sweeper.part().grids[0];
    const Box walk = walk_box(grid, task.cells.intersect(grid.content));
    const auto layer_at = [&](int64_t plane) {
      return todo_.widened(file_box(grid, walk.planes(plane, plane + 1)));
    };
    const auto end_of = [&](const Box& layer) {
      return walk_box(grid, layer.intersect(grid.content)).high[0];
    };
    std::vector<Box> blocks = sweeper.part().plan.blocks_in(walk);
    std::map<int64_t, Segmentation> layers;  // By their ends on the walk.
    int64_t passed = walk.low[0];
    const auto write_up_to = [&](int64_t plane) {
      for (; passed < walk.high[0] && end_of(layer_at(passed)) <= plane; passed = end_of(layer_at(passed))) {
        auto layer = layers.extract(end_of(layer_at(passed)));
        write(layer_at(passed), layer ? std::move(layer.mapped()) : segmenter_.blank_result(open_, scratch_));
      }
    };
    for (const Box& block : blocks) {
      const auto target = [&](int64_t first, int64_t& end) -> Segmentation& {
        if (&block == &blocks.back() && segmenter_.team_size() == 1) write_up_to(first);
        const int64_t layer = end_of(layer_at(first));
        end = std::min(end, layer);
        if (!layers.contains(layer)) layers.emplace(layer, segmenter_.blank_result(open_, scratch_));
        return layers.at(layer);
      };
      sweeper.sweep(block.intersect(walk), target, show);
    }
    write_up_to(INT64_MAX);
    dist::agree(segmenter_.team(), [&] { finish_writing(); });
    show();
  }

  /// On another thread, while the next tiles run.
  void write(const Box& layer, Segmentation result) {
    const Group& team = segmenter_.team();
    result.not_finite = dist::sum_over(team, result.not_finite);
    require_finite(result, image_);
    result.gather(team);
    std::vector<Box> runs;
    todo_.each_run(layer, true, [&](const Box& run) { runs.push_back(run); });
    dist::agree(team, [&] { finish_writing(); });
    if (!team.is_root() || runs.empty()) return;
    writing_ = std::async(std::launch::async,
                          [this, runs, result = std::move(result)] { draft_.write(runs, result); });
    written_ += todo_.count(layer);
    unreported_ += todo_.count(layer);
  }

  void finish_writing() {
    if (writing_.valid()) writing_.get();
  }

  Segmenter& segmenter_;
  OpenCase& open_;
  Draft& draft_;
  const fs::path& image_;
  const fs::path& scratch_;
  data::Occupancy todo_;
  int64_t total_;
  int64_t earlier_ = 0;
  int64_t written_ = 0;
  int64_t unreported_ = 0;
  std::deque<PlannedPart> parts_;
  std::set<Int3> seen_;
  std::vector<Task> tasks_;
  std::future<void> writing_;
};

}  // namespace

void require_finite(const Segmentation& result, const fs::path& image) {
  if (result.not_finite == 0) return;
  refuse(
      "{}: the network's output is not finite in {} voxels. Check the image's range, or set precision to "
      "fp32.",
      image.string(), result.not_finite);
}

void fill_draft(Segmenter& segmenter, OpenCase& open, Draft& draft, const fs::path& image,
                const fs::path& scratch, const Segmenter::Watcher& watcher) {
  CellWork(segmenter, open, draft, image, scratch).run(watcher);
}

}  // namespace shardseg::infer
