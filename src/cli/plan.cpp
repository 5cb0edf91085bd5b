#include "cli/data_options.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/text.h"
#include "infer/output/result_files.h"
#include "train/planning/plan_job.h"
#include "train/step/listing.h"

namespace shardseg::cli::plan_command {
namespace {

std::string config_file;
std::vector<std::string> assignments;
DataOptions data_flags;
training::PlanOptions options;
std::string memory;
std::string bench_file;
std::string out;
bool as_json = false;
bool as_step = false;

int run(const Group& world) {
  const Config config = Config::load(config_file, assignments);
  std::error_code error;
  if (fs::equivalent(out, config_file, error))
    refuse("--out would overwrite the config {}. Name a new file.", out);
  if (as_json && as_step) refuse("--json and --step exclude each other. Give one.");
  std::optional<infer::ResultFiles> file;
  if (world.is_root() && !out.empty())
    file.emplace(std::vector<infer::ResultFile>{{out, infer::OwnFile::plan}});
  world.barrier();
  options.source = data_flags.source();
  options.bench = bench_file;
  if (!memory.empty()) options.memory = parse_bytes(memory);
  const std::optional<training::Plan> plan = training::plan_job(config, options, world);
  if (!plan) return 0;
  if (file) write_file(out, training::frozen_config(*plan));
  if (as_step) {
    print_result(
        training::list_step(plan->config, plan->data.channels, plan->data.labels, plan->target.ranks));
    return 0;
  }
  print_result(as_json ? training::plan_json(*plan) : training::plan_text(*plan));
  return 0;
}

const Registration registration{
    {"plan",
     "Show what training would choose, and the memory, disk and time to ask for",
     "shardseg plan --data Task04_Hippocampus --ranks 8 --memory 80G --set device=cuda --out plan.json",
     {config_option(config_file),
      data_flags.data_option(),
      data_flags.image_option(),
      data_flags.label_option(),
      {"--channels", &options.channels, "Without --data: the input's channels. Give data.patch too", false,
       "N"},
      {"--classes", &options.classes, "Without --data: the classes, with the background", false, "N"},
      {"--ranks", &options.ranks, "The number of ranks to plan for; default 1, or what parallel.shards needs",
       false, "N"},
      {"--ranks-per-machine", &options.ranks_per_machine, "For the layout; default 8 GPUs, or all CPU ranks",
       false, "N"},
      {"--memory", &memory, "Memory per rank; default this machine's, or 80G for device=cuda", false, "SIZE"},
      {"--threads", &options.threads, "Cores of a CPU rank; default this machine's share", false, "N"},
      {"--bench", &bench_file, "Take the speeds for the estimates from the output of bench --json", false,
       "FILE"},
      {"--link-gb-per-second", &options.link_gb_per_second, "For the estimates: what a rank can send", false,
       "X"},
      {"--latency-us", &options.latency_us, "For the estimates: the time of an exchange or collective", false,
       "X"},
      {"--out", &out, "Write a config for all folds and rank counts", false, "FILE"},
      {"--json", &as_json, "Print JSON"},
      {"--step", &as_step, "Print every command of a step"},
      set_option(assignments)},
     run}};

}  // namespace
}  // namespace shardseg::cli::plan_command
