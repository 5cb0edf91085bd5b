#include "train/run/stop_signals.h"

#include <unistd.h>
#include <array>
#include <atomic>
#include <csignal>

#include "shardseg/trainer.h"

namespace shardseg::training {
namespace {

constexpr std::array kSignals{SIGTERM, SIGUSR1, SIGINT};

std::array<struct sigaction, kSignals.size()> previous;
std::atomic<bool> in_training = false;
std::atomic<int> last_signal = 0;

void on_signal(int number) {
  if (!in_training) _exit(kStoppedStatus);
  if (last_signal.exchange(number) == SIGINT && number == SIGINT) _exit(128 + SIGINT);
}

}  // namespace

StopSignals::StopSignals() {
  in_training = false;
  last_signal = 0;
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous[i]);
}

StopSignals::~StopSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous[i], nullptr);
}

void StopSignals::set_training(bool training) { in_training = training; }

bool StopSignals::received() { return last_signal != 0; }

}  // namespace shardseg::training
