#include "cli/data_options.h"
#include "core/fail.h"
#include "core/log.h"
#include "data/study/study.h"
#include "data/study/study_table.h"
#include "train/fine_tuning.h"

namespace shardseg::cli::check_command {
namespace {

DataOptions data_flags;
std::string config_file;
std::vector<std::string> assignments;
bool every_case = false;

int run(const Group& world) {
  const data::Source source = data_flags.required_source("DATASET");
  Config config = Config::load(config_file, assignments);
  const training::StartingPoint start(config);
  data::Study study =
      data::study_dataset(source, config, world, data::Reading::always, start.preprocessing());
  print_result(data::study_table(study, every_case));
  const size_t errors = study.problems.errors.size();
  if (errors == 0) {
    const std::string harm = data::resampling_harm(study, data::count_resampled_classes(study, world));
    if (!harm.empty()) study.problems.warnings.add(harm);
  }
  const std::vector<std::string> warnings = study.problems.warnings.lines();
  for (const std::string& warning : warnings) warn("{}", warning);
  if (errors > 0) refuse("{}", data::list_errors(study, errors));
  print_result(fmt::format("\nReady to train, with {} warning(s).", warnings.size()));
  return 0;
}

const Registration registration{
    {"check",
     "Read a whole data set, and list its shapes, classes and problems",
     "shardseg check Task04_Hippocampus",
     {{"DATASET", &data_flags.dataset, "The data set's folder, or a data list", false, "DIR"},
      data_flags.image_option(),
      data_flags.label_option(),
      {"--config", &config_file, "Check with this config's split, ignore label and spacing", false, "FILE"},
      {"--cases", &every_case, "List every case, also when there are over 20"},
      set_option(assignments)},
     run}};

}  // namespace
}  // namespace shardseg::cli::check_command
