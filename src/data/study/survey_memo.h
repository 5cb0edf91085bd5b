#pragma once

#include "data/study/survey.h"
#include "shardseg/config/data.h"

namespace shardseg::data {

/// As `survey_dataset`, but a survey without errors is kept in the cache, and serves until a file changes.
Survey recall_or_survey(const Dataset& dataset, const SurveyRule& rule, const DataConfig& config,
                        const Group& world);

}  // namespace shardseg::data
