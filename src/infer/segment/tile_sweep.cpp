#include "infer/segment/tile_sweep.h"

#include "dist/job/agree.h"

namespace shardseg::infer {

TileSweep::TileSweep(TileRunner& runner, size_t member, data::PreparedCase& image, const Tiling& tiling,
                     const BlockPlan& plan, Wanted& wanted)
    : runner_(runner),
      member_(member),
      tiling_(tiling),
      grid_(image.grid()),
      wanted_(wanted),
      tile_(plan.footprints[member].tile),
      keeps_image_(plan.keeps_image),
      window_(image),
      field_(runner.device(), image.grid(), tiling, tile_, plan.footprints[member].field,
             runner.member(member).field_channels(), runner.member(member).partners) {}

Box TileSweep::needed(const Box& walk) const {
  Box box;
  for (int a = 0; a < 3; ++a) {
    const Span span = tiling_[a].needed(span_of(walk, a));
    box.low[a] = span.low;
    box.high[a] = span.high;
  }
  return box;
}

int64_t TileSweep::tiles_in(const Box& block) const {
  const Box box = needed(block);
  int64_t tiles = 0;
  for (const Flips& flips : runner_.member(member_).mirrors) {
    tiles += product(per_axis([&](int a) {
      return std::ranges::count_if(tiling_[a].cover(span_of(box, a), tile_[a]),
                                   [&](const TilePlacement& place) { return place.serves(flips[a]); });
    }));
  }
  return tiles;
}

Box TileSweep::share_of(const Box& block, int rank) const {
  const Span rows = span_of(block, 1).part(rank, runner_.team().size());
  return {{block.low[0], rows.low, block.low[2]}, {block.high[0], rows.high, block.high[2]}};
}

void TileSweep::begin(const Box& block) {
  block_ = block;
  fields_.clear();
  for (int rank = 0; rank < runner_.team().size(); ++rank) fields_.push_back(needed(share_of(block, rank)));
  field_.move_to(fields_[runner_.team().rank()]);
  for (int a = 0; a < 3; ++a) placements_[a] = tiling_[a].cover(span_of(needed(block), a), tile_[a]);
  next_layer_ = 0;
}

int64_t TileSweep::advance(int64_t first, const std::function<void()>& after_tile) {
  const std::vector<TilePlacement>& layers = placements_[0];
  const auto is_complete = [&](int64_t plane) {
    return next_layer_ == layers.size() || tiling_[0].blend(plane).second < layers[next_layer_].kept.low;
  };
  while (!is_complete(first)) run_layer(layers[next_layer_++], after_tile);
  while (first < block_.high[0] && is_complete(first)) ++first;
  return first;
}

bool TileSweep::matters(const Box& kept) {
  Box walk;
  for (int a = 0; a < 3; ++a) {
    const Span span = tiling_[a].served(span_of(kept, a));
    walk.low[a] = span.low;
    walk.high[a] = span.high;
  }
  return wanted_.any(file_box(grid_, walk.intersect(block_)));
}

Box TileSweep::image_of(const TilePlacement& layer) const {
  return {Tile{{layer, placements_[1].front(), placements_[2].front()}, tile_}.box().low,
          Tile{{layer, placements_[1].back(), placements_[2].back()}, tile_}.box().high};
}

void TileSweep::run_layer(const TilePlacement& layer, const std::function<void()>& after_tile) {
  field_.open_planes(layer.kept.high);
  const std::vector<Flips>& mirrors = runner_.member(member_).mirrors;
  for (const TilePlacement& row : placements_[1]) {
    for (const TilePlacement& column : placements_[2]) {
      bool runs = false;
      dist::agree(runner_.team(), [&] { runs = matters(Tile{{layer, row, column}}.kept()); });
      for (const Flips& flips : mirrors) {
        if (!runs || !layer.serves(flips[0]) || !row.serves(flips[1]) || !column.serves(flips[2])) continue;
        const Tile tile{{layer, row, column}, tile_, flips};
        const Box input = unmirror(runner_.input_box(member_), tile.box(), flips);
        dist::agree(runner_.team(), [&] {
          stop_if_requested();
          window_.cover(keeps_image_ ? image_of(layer) : input);
          if (keeps_image_ && next_layer_ < placements_[0].size())
            window_.read_ahead(image_of(placements_[0][next_layer_]));
        });
        runner_.run(member_, [&](float* staged) { window_.cut(input, flips, staged); });
        const auto wants = [&](int rank, const Box& part) {
          return !unmirror(part, tile.box(), flips).intersect(fields_[rank]).empty();
        };
        runner_.deliver(member_, wants, [&](const Tensor& output, const kernels::Activation& activation) {
          field_.blend(output, activation, tile, 1.F / static_cast<float>(mirrors.size()));
        });
        after_tile();
      }
    }
  }
}

}  // namespace shardseg::infer
