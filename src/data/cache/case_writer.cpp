#include "data/cache/case_writer.h"

#include <cstring>

#include "core/fail.h"
#include "core/voxels.h"
#include "data/study/study.h"

namespace shardseg::data {

CaseWriter::CaseWriter(const Study& study, int64_t index, const CachedCase& placed)
    : index(index),
      labels_(study.labels),
      files_(study.dataset.cases[index]),
      placed_(placed),
      image_(files_, study.preprocessing, study.survey.cases[index].image),
      label_file_(io::open_volume(files_.label)),
      resampler_(image_.grid()) {
  if (image_.file_info().shape != study.survey.cases[index].shape ||
      label_file_->info().shape != image_.file_info().shape) {
    fail("{} changed while it was preprocessed. Run again.", files_.images[0].string());
  }
}

WrittenBricks CaseWriter::write(const Box& bricks, const SharedFile& file) {
  box_ = bricks.refine(placed_.brick).intersect(Box::of_size(placed_.shape));
  values_.resize(placed_.channels * box_.voxels());
  image_.read(box_, values_.data());
  classes_.resize(box_.voxels());
  resampler_.classes(
      box_, [this](const Box& box, int16_t* to) { read_classes(box, to); }, classes_.data());
  WrittenBricks result;
  for (int64_t c = 0; c < placed_.channels; ++c) {
    result.sums.emplace_back().add(&values_[c * box_.voxels()], box_.voxels());
  }
  for_each_voxel(bricks, [&](const Int3& at) {
    fill_brick(at, result.counts);
    file.write(planes_.file_offset(), planes_.words().size() * sizeof(float), planes_.words().data());
  });
  return result;
}

void CaseWriter::read_classes(const Box& file_box, int16_t* classes) {
  std::vector<float> values(file_box.voxels());
  label_file_->read(file_box, 0, values.data());
  labels_.to_classes(values.data(), file_box.voxels(), classes, files_.label.string());
}

void CaseWriter::fill_brick(const Int3& at, std::vector<BrickCount>& counts) {
  planes_.reset(placed_, at, 0, placed_.shape[0]);
  std::fill(planes_.words().begin(), planes_.words().end(), 0.0F);
  const Box inside = planes_.box().intersect(box_);
  const int64_t width = inside.size()[2];
  std::vector<uint16_t> tally(labels_.classes() + 1);  // The first is for kIgnoredClass.
  for_each_row(inside, [&](int64_t d, int64_t h) {
    const Int3 start{d, h, inside.low[2]};
    const int64_t from = offset_in(box_, start);
    float* image = planes_.image(start);
    for (int64_t c = 0; c < placed_.channels; ++c) {
      const float* row = &values_[c * box_.voxels() + from];
      for (int64_t w = 0; w < width; ++w) image[w * placed_.channels + c] = row[w];
    }
    std::memcpy(planes_.classes(start), &classes_[from], width * sizeof(int16_t));
    for (int64_t i = from; i < from + width; ++i) {
      if (classes_[i] != 0) ++tally[classes_[i] + 1];
    }
  });
  const auto classes = static_cast<int16_t>(labels_.classes());
  for (int16_t c = kIgnoredClass; c < classes; ++c) {
    if (tally[c + 1] > 0) counts.push_back({offset_in(Box::of_size(placed_.bricks()), at), c, tally[c + 1]});
  }
}

}  // namespace shardseg::data
