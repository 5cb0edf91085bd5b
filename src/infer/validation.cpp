#include "infer/validation.h"

#include "core/files.h"
#include "core/log.h"
#include "dist/job/agree.h"
#include "infer/metrics/judge.h"
#include "infer/output/kept_predictions.h"
#include "infer/output/output_names.h"
#include "infer/segment/segmenter.h"

namespace shardseg::infer {

void check_validation(Runtime& runtime, const Config& config, const nn::Model& model,
                      const std::vector<data::CaseFiles>& cases) {
  if (cases.empty()) return;
  const std::vector<Member> members = make_members({&model}, config);
  MemoryBudget(runtime, config, members, MemoryScope::prediction)
      .choose_team_size(outline_cases(runtime.world, cases, members, config.predict));
}

Summary validate(Runtime& runtime, const Config& config, const nn::Model& model,
                 const std::vector<data::CaseFiles>& cases, const ValidationOptions& options) {
  if (cases.empty()) return {};
  Config settings = config;
  settings.predict.probabilities = false;
  const std::vector<Member> members = make_members({&model}, settings);
  Segmenter segmenter(runtime, settings, members, cases, MemoryScope::prediction);
  const fs::path folder = options.run.empty() ? "" : options.run / kValidationFolder;
  std::optional<Judge> judge;
  int64_t not_finite = 0;
  dist::agree(runtime.world, [&] {
    dist::agree(segmenter.crew(), [&] {
      judge.emplace(JudgeOptions{model.labels, std::nullopt, options.surfaces, config.predict.tolerance},
                    cases[0].label);
      make_folder(folder);
    });
    for (size_t i = 0; i < cases.size(); ++i) {
      if (!segmenter.takes(i)) continue;
      const Segmentation result = segmenter.segment(cases[i], folder);
      dist::agree(segmenter.crew(), [&] {
        if (!segmenter.crew().is_root()) return;
        const fs::path file = folder.empty() ? "" : KeptPredictions(options.run).add(cases[i], result);
        judge->add(cases[i].name, result.labels, result.file_info, file, cases[i]);
        not_finite += result.not_finite;
      });
    }
  });
  const std::vector<int64_t> counts = runtime.world.all_gather_value(not_finite);
  if (*std::max_element(counts.begin(), counts.end()) > 0) {
    warn(
        "The network's output was not finite in places, which validation counts as background. If that "
        "lasts, lower optimizer.lr or set precision to bf16 or fp32.");
  }
  return judge->verdict(runtime.world);
}

}  // namespace shardseg::infer
