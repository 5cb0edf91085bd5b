#pragma once

#include "infer/segment/segmenter.h"
#include "infer/share/draft.h"

namespace shardseg::infer {

/// Predicts the cells that a draft lacks, and writes each from the team that computed it. Collective over the
/// crew. Throws InputError on all its ranks.
void fill_draft(Segmenter& segmenter, OpenCase& open, Draft& draft, const fs::path& image,
                const fs::path& scratch, const Segmenter::Watcher& watcher);

/// Throws InputError if the network overflowed.
void require_finite(const Segmentation& result, const fs::path& image);

}  // namespace shardseg::infer
