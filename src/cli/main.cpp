#include <CLI/CLI.hpp>

#include "cli/command.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/text.h"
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
    return world.is_root() ? app.exit(request) : 0;
  } catch (const CLI::ParseError& error) {
    refuse("{}. See shardseg {}--help.", error.what(), name);
  }
  return find_command(app.get_subcommands().front()->get_name()).run(world);
}

}  // namespace
}  // namespace shardseg::cli

int main(int argc, char** argv) {
  using shardseg::Job;
  const Job job;
  try {
    return shardseg::cli::run(argc, argv, job.world());
  } catch (const shardseg::InputError& error) {
    Job::fail(2, error.what());
  } catch (const std::bad_alloc&) {
    Job::fail(1, "Out of memory. Use more ranks, a smaller data.patch, or train.recompute.");
  } catch (const std::exception& error) {
    Job::fail(1, error.what());
  }
}
