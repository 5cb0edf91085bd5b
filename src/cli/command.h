#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "shardseg/config.h"
#include "shardseg/group.h"

namespace shardseg::cli {

/// A name such as "--out" is a flag, and one such as "CONFIG" is positional. A bool takes no value, and a
/// list may be given several times.
struct Option {
  std::string name;
  std::variant<bool*, int64_t*, double*, std::string*, std::vector<std::string>*, std::optional<int64_t>*,
               std::optional<double>*>
      target;
  std::string help;
  bool required = false;
  std::string placeholder;  // Stands for the value in --help, such as "DIR".
};

/// A subcommand. Only main.cpp includes the parser, which is slow to compile.
struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;
  std::function<int(const Group& world)> run;  // On every rank. Returns the exit status.
};

std::vector<Command>& commands();

/// A command's file defines one of these, and keeps its option values beside it.
struct Registration {
  explicit Registration(Command command) { commands().push_back(std::move(command)); }
};

inline Option set_option(std::vector<std::string>& assignments) {
  return {"--set", &assignments, "Override a config key; may be repeated", false, "KEY=JSON"};
}

inline Option config_option(std::string& file) {
  return {"CONFIG", &file, "A JSON config; what it leaves out is planned", false, "FILE"};
}

}  // namespace shardseg::cli
