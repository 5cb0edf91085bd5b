#include "cli/command.h"
#include "core/fail.h"
#include "core/log.h"
#include "data/study/study.h"
#include "data/study/study_table.h"
#include "train/fine_tuning.h"

namespace shardseg::cli {
namespace {

std::string folder;
std::string config_file;
std::vector<std::string> assignments;
bool every_case = false;

int run(const Group& world) {
  Config config = Config::load(config_file, assignments);
  const training::StartingPoint start(config);
  const data::Study study =
      data::study_dataset(folder, config, world, data::Reading::always, start.preprocessing());
  print_result(data::study_table(study, every_case));
  const size_t errors = study.problems.errors.size();
  for (const std::string& warning : study.problems.warnings) warn("{}", warning);
  if (errors > 0) refuse("{}", data::list_errors(study, errors));
  print_result(fmt::format("\nReady to train, with {} warning(s).", study.problems.warnings.size()));
  return 0;
}

const Registration registration{
    {"check",
     "Read a whole data set, and list its shapes, classes and problems",
     "shardseg check Task04_Hippocampus",
     {{"DATASET", &folder, "The data set's folder", true, "DIR"},
      {"--config", &config_file, "Check with this config's split, ignore label and spacing", false, "FILE"},
      {"--cases", &every_case, "List every case, also when there are over 20"},
      set_option(assignments)},
     run}};

}  // namespace
}  // namespace shardseg::cli
