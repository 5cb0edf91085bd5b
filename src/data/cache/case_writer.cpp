#include "data/cache/case_writer.h"

#include <cstring>
#include <limits>

#include "core/fail.h"
#include "core/voxels.h"
#include "data/preprocess/scalings.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

/// A coded case is read as its files hold it.
Preprocessing reading_of(Preprocessing preprocessing, const CachedCase& placed) {
  if (!placed.codings.empty()) preprocessing.channels.clear();
  return preprocessing;
}

/// Writes one channel of a row, to every `step`-th byte. Returns whether all values have a code.
template <class Code>
bool encode(const float* values, int64_t count, float lowest, std::byte* to, int64_t step) {
  for (int64_t i = 0; i < count; ++i) {
    const float distance = values[i] - lowest;
    if (distance < 0 || distance > std::numeric_limits<Code>::max()) return false;
    const auto code = static_cast<Code>(distance);
    if (static_cast<float>(code) != distance) return false;
    std::memcpy(to + i * step, &code, sizeof code);
  }
  return true;
}

}  // namespace

CaseWriter::CaseWriter(const Study& study, int64_t index, const CachedCase& placed)
    : index(index),
      labels_(study.labels),
      files_(study.dataset.cases[index]),
      placed_(placed),
      image_(files_, reading_of(study.preprocessing, placed), study.survey.cases[index].image),
      label_file_(image_.open_labels(labels_)),
      resampler_(image_.grid()) {
  if (image_.file_info().shape != study.survey.cases[index].shape ||
      label_file_->info().shape != image_.file_info().shape) {
    fail_for_change();
  }
}

void CaseWriter::fail_for_change() const {
  fail("{} changed while it was preprocessed. Run again.", files_.images[0].string());
}

WrittenBricks CaseWriter::write(const Box& bricks, const SharedFile& file) {
  box_ = bricks.refine(placed_.brick).intersect(Box::of_size(placed_.shape));
  values_.resize(placed_.channels * box_.voxels());
  image_.read(box_, values_.data());
  read_labels();
  WrittenBricks result;
  for_each_voxel(bricks, [&](const Int3& at) {
    fill_brick(at, result.counts);
    file.write(planes_.file_offset(), planes_.bytes().size(), planes_.bytes().data());
  });
  std::vector<kernels::Scaling> left_to_the_device;
  for (const kernels::Coding& coding : placed_.codings) left_to_the_device.push_back(coding.scaling);
  normalise(left_to_the_device, box_.voxels(), values_.data());
  for (int64_t c = 0; c < placed_.channels; ++c) {
    result.sums.emplace_back().add(&values_[c * box_.voxels()], box_.voxels());
  }
  return result;
}

void CaseWriter::read_labels() {
  classes_.resize(box_.voxels());
  if (!labels_.instances) {
    return resampler_.classes(
        box_, [this](const Box& box, int16_t* to) { read_classes(box, to); }, classes_.data());
  }
  ids_.resize(box_.voxels());
  resampler_.ids(
      box_, [this](const Box& box, int64_t* to) { label_file_->read_ids(box, 0, to); }, ids_.data());
  std::ranges::transform(ids_, classes_.begin(), [this](int64_t id) { return labels_.class_of_id(id); });
}

void CaseWriter::read_classes(const Box& file_box, int16_t* classes) {
  std::vector<float> values(file_box.voxels());
  label_file_->read(file_box, 0, values.data());
  labels_.to_classes(values.data(), file_box.voxels(), classes, files_.label.string());
}

void CaseWriter::fill_image_row(const Int3& start, int64_t width) {
  const int64_t step = placed_.voxel_image_bytes();
  for (int64_t c = 0; c < placed_.channels; ++c) {
    const float* row = &values_[c * box_.voxels() + offset_in(box_, start)];
    std::byte* to = planes_.image(start) + c * placed_.value_bytes;
    if (placed_.codings.empty()) {
      for (int64_t w = 0; w < width; ++w) std::memcpy(to + w * step, row + w, sizeof(float));
      continue;
    }
    const auto encode_row = placed_.value_bytes == 1 ? encode<uint8_t> : encode<uint16_t>;
    if (!encode_row(row, width, placed_.codings[c].lowest, to, step)) fail_for_change();
  }
}

void CaseWriter::fill_brick(const Int3& at, std::vector<BrickCount>& counts) {
  planes_.reset(placed_, at, 0, placed_.shape[0]);
  std::ranges::fill(planes_.bytes(), std::byte{0});
  const Box inside = planes_.box().intersect(box_);
  const int64_t width = inside.size()[2];
  std::vector<uint16_t> tally(labels_.classes() + 1);  // The first is for kIgnoredClass.
  for_each_row(inside, [&](int64_t d, int64_t h) {
    const Int3 start{d, h, inside.low[2]};
    fill_image_row(start, width);
    const int16_t* row = &classes_[offset_in(box_, start)];
    for (int64_t w = 0; w < width; ++w) {
      if (row[w] == 0) continue;
      planes_.set_class({d, h, start[2] + w}, row[w]);
      ++tally[row[w] + 1];
      if (labels_.instances && row[w] != kIgnoredClass)
        std::memcpy(planes_.ids({d, h, start[2] + w}), &ids_[offset_in(box_, start) + w], placed_.id_bytes);
    }
  });
  const auto classes = static_cast<int16_t>(labels_.classes());
  for (int16_t c = kIgnoredClass; c < classes; ++c) {
    if (tally[c + 1] > 0) counts.push_back({offset_in(Box::of_size(placed_.bricks()), at), c, tally[c + 1]});
  }
}

}  // namespace shardseg::data
