#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <thread>

#include "shardseg/group.h"

namespace shardseg::dist {

/// Hands numbered tasks to workers as they become free, and adds up their progress. A thread of the root
/// answers the others, so that none waits for the root's own task. Where MPI allows no second thread, the
/// workers take the tasks in turn.
class Dealer {
 public:
  /// Collective. Only the workers call the rest, and the root is worker 0.
  Dealer(const Group& group, int64_t tasks, int worker, int workers);
  ~Dealer();
  Dealer(const Dealer&) = delete;
  Dealer& operator=(const Dealer&) = delete;

  /// A worker ends either with the first empty answer, or with `give_up`, after which nobody gets more.
  std::optional<int64_t> next();
  void give_up();
  void report(int64_t progress);

  /// On the root: of all workers.
  int64_t progress() const { return progress_; }
  /// On the root: calls `meanwhile` until all others have ended.
  void await_others(const std::function<void()>& meanwhile) const;

 private:
  int64_t take();
  void tell(int64_t message) const;
  void serve();

  Group group_;
  int64_t tasks_;
  int workers_;
  bool asks_ = false;
  int64_t stride_ = 1;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> progress_ = 0;
  std::atomic<int> others_at_work_ = 0;
  std::atomic<bool> closing_ = false;
  std::thread server_;
};

}  // namespace shardseg::dist
