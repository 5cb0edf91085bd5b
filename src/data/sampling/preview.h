#pragma once

#include "data/training_data.h"

namespace shardseg::data {

/// A PNG of the first data.preview samples that training draws, after augmentation: for each, the middle
/// slice across every axis, with outlines around the labels. One rank calls it.
void write_preview(const TrainingData& data, const Config& config, const std::filesystem::path& file);

}  // namespace shardseg::data
