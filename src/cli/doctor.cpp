#include <set>

#include "cli/command.h"
#include "core/log.h"
#include "dist/transport/nccl/transport.h"
#include "runtime/placed_runtime.h"
#include "runtime/site_check.h"
#include "runtime/threads.h"
#include "train/doctor/checks.h"
#include "train/doctor/inventory.h"

namespace shardseg::cli::doctor_command {
namespace {

std::vector<std::string> assignments;
bool profile_only = false;

int print_profile(const Group& world) {
  const runtime::Placement placement = runtime::place_rank(DeviceKind::cuda, world, world.node());
  print_result(kernels::cudnn_profile(*placement.gpu));
  return 0;
}

/// Prints as it goes, so that a test which ends the job leaves all before it on the screen.
int run(const Group& world) {
  if (profile_only) return print_profile(world);
  Config config = Config::load({}, assignments);
  const kernels::GpuSurvey survey = kernels::survey_gpus();
  print_result(training::version_table(survey) + "\n");
  if (!survey.gpus.empty()) print_result(training::gpu_table(survey) + "\n");

  const Group node = world.node();
  const runtime::Placement placement = runtime::place_rank(config.hardware.device, world, node);
  const runtime::SiteFacts facts = runtime::gather_site_facts(placement, world, node);
  runtime::size_threads(node, false);
  print_result(training::rank_table(world, placement, facts.shared_memory_bytes) + "\n");
  if (!placement.survey.problem.empty()) print_result("note     " + placement.survey.problem);
  if (world.size() == 1)
    print_result("note     To test the transport too, start this as you would a training job.");
  for (const std::string& warning : runtime::site_warnings(facts, world)) print_result("warning  " + warning);

  bool healthy = true;
  const auto show = [&](const training::CheckResult& result) {
    print_result(fmt::format("{:9}{}: {}", result.passed ? "ok" : "FAILED", result.name, result.detail));
    healthy = healthy && result.passed;
  };
  Runtime runtime = open_runtime(config, world, node, placement);
  if (runtime.communicator->transport() == std::string("NCCL")) {
    for (const std::string& note : dist::nccl_notes(*placement.gpu, config.hardware.cuda, world.size())) {
      print_result("note     " + note);
    }
  }
  if (world.size() > 1) {
    show(training::check_all_reduce(runtime));
    show(training::check_halo(runtime));
  }
  for (const DType precision : std::set{DType::fp32, *config.hardware.precision}) {
    show(training::check_steps(runtime, config, precision));
  }
  world.barrier();  // The launcher ends all ranks once one has failed.
  return healthy ? 0 : 1;
}

const Registration registration({
    "doctor",
    "Check the machine, the GPUs and the launcher",
    "mpirun -np 4 shardseg doctor --set device=cuda",
    {set_option(assignments),
     {"--cudnn-profile", &profile_only, "Only print the JSON by which cuDNN plans for this GPU"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli::doctor_command
