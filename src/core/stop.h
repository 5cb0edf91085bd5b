#pragma once

#include "shardseg/host.h"

// A signal only sets a flag. Long work looks at it now and then, and unwinds, which removes what it had half
// written. Work that never looks is ended by a deadline.
namespace shardseg {

/// While one lives, SIGTERM, SIGUSR1, SIGINT and SIGHUP ask for a stop. A second Ctrl-C exits at once.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

 private:
  Interruptible interruptible_;
};

/// Suspends the deadline, so that a checkpoint is written however long that takes.
class UnsavedWork {
 public:
  UnsavedWork();
  ~UnsavedWork();
  UnsavedWork(const UnsavedWork&) = delete;
  UnsavedWork& operator=(const UnsavedWork&) = delete;
};

/// Whether this process, or another rank, has had a signal. Cheap, and for any thread.
bool stop_requested();
/// Throws Stopped, perhaps on one rank only.
void stop_if_requested();

/// For a job of several ranks, whose `relay` passes requests on. `stop_requested` calls it on this thread.
void set_stop_relay(void (*relay)(), int deadline_seconds);
/// Counts the lives of Interruptible, so that a late message cannot stop the next one. 0 while none lives.
int stop_round();
bool has_stop_request();
void request_stop();

}  // namespace shardseg
