#pragma once

namespace shardseg {

/// What `predict` keeps in its output folder beside the segmentations.
constexpr const char* kProbabilitiesFolder = "probabilities";
constexpr const char* kReplacedFolder = "replaced";
constexpr const char* kReceiptsFolder = ".shardseg";

}  // namespace shardseg
