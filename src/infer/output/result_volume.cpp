#include "infer/output/result_volume.h"

#include <cmath>

#include "core/fail.h"
#include "data/sparse/occupancy.h"
#include "dist/job/agree.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {

ResultVolume ResultVolume::of_labels(const fs::path& name, io::VolumeInfo like, const Int3& origin,
                                     const data::LabelSet& labels) {
  ResultVolume volume{std::move(like), origin, {.blank = static_cast<double>(labels.values[0])}};
  volume.info.channels = 1;
  volume.info.type = io::label_type(name, std::ranges::min(labels.values), std::ranges::max(labels.values));
  for (int c = 0; c < labels.classes(); ++c)
    volume.options.labels.push_back({labels.names[c], labels.values[c]});
  return volume;
}

ResultVolume ResultVolume::of_output(io::VolumeInfo like, const Int3& origin, int64_t output, float outside,
                                     int64_t bits) {
  ResultVolume volume{std::move(like), origin, {}, output, bits == 8 ? 255.0 : 1.0};
  volume.info.channels = 1;
  volume.info.type = bits == 8 ? io::SampleType::uint8 : io::SampleType::float32;
  volume.options.blank = outside * volume.full;
  return volume;
}

ResultVolume ResultVolume::of_ids(const fs::path& name, io::VolumeInfo like, const Int3& origin,
                                  int64_t count) {
  if (count > io::highest_id(name)) {
    refuse(
        "{} would hold {} objects, and its format holds ids up to {}. Give another, such as --format "
        ".ome.zarr.",
        name.string(), count, io::highest_id(name));
  }
  ResultVolume volume{std::move(like), origin, {.labels = {{"background", 0}}}};
  volume.info.channels = 1;
  volume.info.type = io::label_type(name, 0, count);
  return volume;
}

Content Content::of(const Objects& objects, const std::vector<int64_t>* labels) {
  return {[&objects, labels](const Box& box, double* values) { objects.read(box, values, labels); },
          [&objects](const Box& box) { return objects.fragments().holds(box); }};
}

Content Content::of(const fs::path& file) {
  const std::shared_ptr<io::VolumeReader> reader = io::open_volume(file);
  const auto values = [reader](const Box& box, double* to) {
    std::vector<int64_t> ids(box.voxels());
    reader->read_ids(box, 0, ids.data());
    std::ranges::transform(ids, to, [](int64_t id) { return static_cast<double>(id); });
  };
  return {values, [reader](const Box& box) -> bool { return reader->stores({box})[0]; }};
}

Content ResultVolume::content_in(const Segmentation& result) const {
  const auto holds = [this, &result](const Box& box) {
    return output ? result.probabilities->holds(box.shift(origin))
                  : result.labels.classes.holds(box.shift(origin));
  };
  const auto values = [this, &result](const Box& box, double* values) {
    if (output) {
      const std::vector<float> read =
          result.probabilities->read(box.shift(origin), *output, static_cast<float>(options.blank / full));
      std::ranges::transform(read, values, [&](float p) { return full == 1 ? p : to_byte(p); });
    } else {
      std::ranges::transform(result.labels.classes.read(box.shift(origin)), values, [&](int16_t number) {
        return static_cast<double>(result.labels.values[number]);
      });
    }
  };
  return {values, holds};
}

void ResultVolume::write(const fs::path& file, const Content& content) const {
  const io::CellWriter::Values& values = content.values;
  const Box whole = Box::of_size(info.shape);
  const std::unique_ptr<io::CellWriter> writer = io::open_cell_writer(file, info, options);
  if (!writer) {
    const std::unique_ptr<io::VolumeWriter> rows = io::create_volume(file, info);
    std::vector<double> buffer;
    for_each_stripe(whole, kStripeVoxels, [&](const Box& stripe) {
      buffer.resize(stripe.voxels());
      values(stripe, buffer.data());
      rows->append(buffer.data(), stripe.size()[0] * stripe.size()[1]);
    });
    return rows->commit();
  }
  data::Occupancy held(whole, writer->grid.cell);
  held.each_granule(whole, [&](const Box& cell) { held.set(cell, content.holds(cell)); });
  writer->create();
  io::Tally tally;
  std::vector<Box> visited;
  held.each_run(whole, true,
                [&](const Box& run) { tally.merge(writer->write(visited.emplace_back(run), values)); });
  complete_cells(*writer, options.blank, visited, visited, tally, {});
  writer->finish(tally);
}

void complete_cells(io::CellWriter& writer, double blank, const std::vector<Box>& visited,
                    std::vector<Box> filled, io::Tally& tally, const Group& group) {
  const auto share = [&](const std::vector<Box>& boxes, const std::function<void(size_t)>& work) {
    dist::agree(group, [&] {
      for (size_t i = group.rank(); i < boxes.size(); i += group.size()) work(i);
    });
  };
  if (blank != writer.unwritten()) {
    data::Occupancy done(Box::of_size(writer.grid.shape), writer.grid.cell);
    for (const Box& box : visited) done.set(box);
    std::vector<Box> rest;
    done.each_run(done.extent(), false, [&](const Box& run) { rest.push_back(run); });
    share(rest, [&](size_t i) {
      writer.write(rest[i],
                   [&](const Box& box, double* values) { std::fill_n(values, box.voxels(), blank); });
    });
    for (const Box& run : rest) {
      const auto voxels = static_cast<double>(run.voxels());
      tally.merge({true, run.voxels(), blank, blank, voxels * blank, voxels * blank * blank});
    }
  }
  for (int level = 1; level < writer.levels(); ++level) {
    filled = writer.cells_over(level, filled);
    share(filled, [&](size_t i) { writer.shrink_into(level, filled[i]); });
  }
}

}  // namespace shardseg::infer
