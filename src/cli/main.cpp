#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/command.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/stop.h"
#include "core/text.h"
#include "dist/job/ending.h"
#include "shardseg/version.h"

namespace shardseg::cli {

std::vector<Command>& commands() {
  static std::vector<Command> all;
  return all;
}

namespace {

void add_option(CLI::App& parser, const Option& option) {
  const auto add = [&]<class T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      parser.add_flag(option.name, *target, option.help);
    } else {
      CLI::Option* added = parser.add_option(option.name, *target, option.help)->required(option.required);
      if (!option.placeholder.empty()) added->type_name(option.placeholder);
      // Otherwise a list would swallow the positional argument after it.
      if (option.name.starts_with("-")) added->allow_extra_args(false);
    }
  };
  std::visit(add, option.target);
}

const Command& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  refuse("There is no command '{}'. Did you mean '{}'? shardseg --help lists them.", name,
         nearest(name, names));
}

bool under_nohup = false;

/// UCX takes SIGHUP over as it is loaded, so this runs before any library's start-up.
__attribute__((used, section(".preinit_array"))) void (*const note_nohup)() = [] {
  struct sigaction inherited {};
  under_nohup = sigaction(SIGHUP, nullptr, &inherited) == 0 && inherited.sa_handler == SIG_IGN;
};

/// Makes a write that cannot work an error like any other, instead of the end of the process.
void secure_output() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Or the next file to be opened would take a closed stream's number, and receive its text.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int run(int argc, char** argv, const Group& world) {
  CLI::App app("Trains 3D segmentation networks on volumes split over MPI ranks.", "shardseg");
  app.set_version_flag("--version", std::string("shardseg ") + version());
  app.require_subcommand(1);
  std::sort(commands().begin(), commands().end(), [](auto& a, auto& b) { return a.name < b.name; });
  for (const Command& command : commands()) {
    CLI::App* parser = app.add_subcommand(command.name, command.summary);
    parser->footer("Example:\n  " + command.example);
    for (const Option& option : command.options) add_option(*parser, option);
  }
  app.footer("Example:\n  mpirun -np 2 shardseg demo");

  const bool named = argc > 1 && argv[1][0] != '-';
  const std::string name = named ? find_command(argv[1]).name + " " : "";
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print_result(text.str().substr(0, text.str().size() - 1));
    return 0;
  } catch (const CLI::ParseError& error) {
    refuse("{}. See shardseg {}--help.", error.what(), name);
  }
  return find_command(app.get_subcommands().front()->get_name()).run(world);
}

}  // namespace
}  // namespace shardseg::cli

int main(int argc, char** argv) {
  using shardseg::Job;
  shardseg::cli::secure_output();
  if (shardseg::cli::under_nohup) std::signal(SIGHUP, SIG_IGN);
  // For every command, since a container's first process gets only the signals that it handles.
  const shardseg::StopSignals signals;
  const Job job;
  try {
    const int status = shardseg::cli::run(argc, argv, job.world());
    if (status == 0) shardseg::require_printed();
    return status;
  } catch (const shardseg::Stopped&) {
    shardseg::dist::end_stopped_job();
  } catch (const shardseg::InputError& error) {
    Job::fail(2, error.what());
  } catch (const std::bad_alloc&) {
    Job::fail(1, "Out of memory. Use more ranks, a smaller data.patch, or train.recompute.");
  } catch (const std::exception& error) {
    Job::fail(1, error.what());
  }
}
