#include "core/stop.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>

#include "shardseg/trainer.h"

namespace shardseg {
namespace {

constexpr std::array kSignals{SIGTERM, SIGUSR1, SIGINT, SIGHUP};

std::array<struct sigaction, kSignals.size()> previous;
int listeners = 0;
std::atomic<int> interruptibles = 0;
int rounds = 0;
timer_t deadline{};
std::atomic<bool> has_deadline = false;
std::atomic<int> seconds_to_deadline = 3;
std::atomic<int> unsaved = 0;
std::atomic<bool> requested = false;
std::atomic<bool> interrupted = false;
thread_local void (*relay_of_thread)() = nullptr;

void start_deadline() {
  const itimerspec once{{}, {seconds_to_deadline, 0}};
  if (has_deadline) timer_settime(deadline, 0, &once, nullptr);
}

void on_signal(int number, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SI_TIMER && unsaved == 0) _exit(kStoppedStatus);
  if (number == SIGINT && interrupted.exchange(true)) _exit(128 + SIGINT);
  request_stop();
}

}  // namespace

Interruptible::Interruptible() {
  if (interruptibles++ == 0) ++rounds;
}

Interruptible::~Interruptible() {
  if (--interruptibles == 0) requested = false;
}

void Interruptible::request() {
  if (interruptibles > 0) request_stop();
}

StopSignals::StopSignals() {
  if (listeners++ > 0) return;
  // The deadline comes as one more SIGTERM, so that no other signal is taken from the program.
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGTERM;
  has_deadline = timer_create(CLOCK_MONOTONIC, &event, &deadline) == 0;
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous[i]);
    const bool under_nohup = kSignals[i] == SIGHUP && previous[i].sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(kSignals[i], &action, nullptr);
  }
}

StopSignals::~StopSignals() {
  if (--listeners > 0) return;
  if (has_deadline.exchange(false)) timer_delete(deadline);
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous[i], nullptr);
  interrupted = false;
}

UnsavedWork::UnsavedWork() { ++unsaved; }

UnsavedWork::~UnsavedWork() {
  if (requested) start_deadline();
  --unsaved;
}

bool stop_requested() {
  if (relay_of_thread != nullptr) relay_of_thread();
  return requested;
}

void stop_if_requested() {
  if (stop_requested()) throw Stopped();
}

void set_stop_relay(void (*relay)(), int deadline_seconds) {
  relay_of_thread = relay;
  seconds_to_deadline = deadline_seconds;
}

int stop_round() { return interruptibles > 0 ? rounds : 0; }

bool has_stop_request() { return requested; }

void request_stop() {
  if (!requested.exchange(true)) start_deadline();
}

}  // namespace shardseg
