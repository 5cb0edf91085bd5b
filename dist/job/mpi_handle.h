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

namespace dist {

/// Polls with a PeerWait, which `operation` is for. MPI_Wait would not notice that a peer has failed.
void await_request(MPI_Request& request, const char* operation);

}  // namespace dist
}  // namespace shardseg
