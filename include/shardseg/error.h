#pragma once

#include <stdexcept>

namespace shardseg {

/// A failure while running. The message names the cause and the remedy. The program exits with 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Bad usage, config or input. The program exits with 2.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace shardseg
