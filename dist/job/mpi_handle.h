#pragma once

#include <mpi.h>

#include "shardseg/group.h"

namespace shardseg {

/// Owns a communicator.
struct Group::Handle {
  explicit Handle(MPI_Comm owned) : comm(owned) {}
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  MPI_Comm comm;
};

}  // namespace shardseg
