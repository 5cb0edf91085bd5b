#pragma once

#include "infer/segment/segmenter.h"

namespace shardseg::infer {

/// Predicts a case into memory, or into scratch files if it is large. Collective over the segmenter's crew,
/// and every rank gets the whole result. Throws InputError on all.
ArrayPrediction predict_into_arrays(Segmenter& segmenter, const PredictConfig& settings,
                                    const data::CaseFiles& files);

}  // namespace shardseg::infer
