#include "infer/segment/block_sweeper.h"

#include "dist/job/agree.h"

namespace shardseg::infer {

BlockSweeper::BlockSweeper(TileRunner& runner, Decoder& decoder, OpenCase& open, const PlannedPart& part)
    : runner_(runner), decoder_(decoder), wanted_(open.wanted), part_(part) {
  std::vector<Int3> tiles;
  for (const Footprint& footprint : part.plan.footprints) tiles.push_back(footprint.tile);
  runner.prepare(tiles);
  for (size_t m = 0; m < part.grids.size(); ++m) open.images[m]->use(part.grids[m]);
  for (size_t m = 0; m < part.grids.size(); ++m)
    fields_.push_back(
        &sweeps_.emplace_back(runner, m, *open.images[m], part.tilings[m], part.plan, wanted_).field());
}

int64_t BlockSweeper::tiles_in(const Box& block) const {
  int64_t tiles = 0;
  for (const TileSweep& sweep : sweeps_) tiles += sweep.tiles_in(block);
  return tiles;
}

void BlockSweeper::sweep(const Box& block, const Target& target, const std::function<void()>& after_tile) {
  for (TileSweep& sweep : sweeps_) sweep.begin(block);
  const Box mine = sweeps_[0].share_of(block, runner_.team().rank());
  for (int64_t first = block.low[0]; first < block.high[0];) {
    int64_t end = block.high[0];
    dist::agree(runner_.team(), [&] { target(first, end); });
    for (TileSweep& sweep : sweeps_) end = std::min(end, sweep.advance(first, after_tile));
    dist::agree(runner_.team(), [&] {
      decoder_.decode(fields_, part_.grids[0], file_box(part_.grids[0], mine.planes(first, end)), wanted_,
                      target(first, end));
    });
    first = end;
  }
}

}  // namespace shardseg::infer
