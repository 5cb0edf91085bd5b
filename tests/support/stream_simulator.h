#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tests/support/guarded_memory.h"

namespace shardseg::test {

/// Streams and events that promise no more than a GPU's do. Nothing runs until the host waits, and then in
/// the worst order that the events allow.
class StreamSimulator {
 public:
  /// Polled from the moment that its turn has come until it returns true. A graph copies it for each launch.
  using Task = std::function<bool()>;
  struct Call {
    enum Kind { task, record, wait } kind;
    int stream;
    int event;
    Task work;
  };
  using Captured = std::vector<Call>;

  /// Order 0 favours the streams created first, so that side streams run as late as they can, and order 1
  /// runs them as early as they can. Higher ones seed a random order.
  explicit StreamSimulator(uint64_t order) : order_(order) {}

  void set_order(uint64_t order) { order_ = order; }
  GuardedMemory& memory() { return memory_; }
  int create_stream();
  int create_event();

  void enqueue(int stream, Task task) { submit({Call::task, stream, -1, std::move(task)}); }
  void record(int event, int stream) { submit({Call::record, stream, event, {}}); }
  void wait(int stream, int event) { submit({Call::wait, stream, event, {}}); }

  /// Runs work until the event's latest record is reached. False if all that is left waits for other ranks.
  bool reach_event(int event);
  bool finish_stream(int stream);
  bool finish_all();

  void begin_capture(int origin);
  /// Whether calls on this stream are being captured.
  bool captures(int stream) const { return capture_ && capture_->seen.contains(stream); }
  bool capturing() const { return capture_.has_value(); }
  /// Empty if a forked stream has not rejoined the origin.
  std::optional<Captured> end_capture();
  void launch(const Captured& graph, int origin);

 private:
  using Mark = std::shared_ptr<bool>;
  /// How many tasks of each stream a stream or an event comes after.
  using Clock = std::map<int, int>;
  struct Queue {
    int role;  // The stream whose work this is. Graphs have queues of their own.
    std::deque<Task> tasks;
  };
  struct Capture {
    int origin;
    Captured calls;
    std::map<int, Clock> seen;
    std::map<int, Clock> events;
  };

  void submit(Call call);
  void capture(Call call);
  Mark mark(int queue);
  void await(int queue, const Mark& mark);
  bool run_until(const std::function<bool()>& done);
  bool run_one();

  uint64_t order_;
  uint64_t turns_ = 0;
  GuardedMemory memory_;
  std::deque<Queue> queues_;
  std::map<int, int> graph_queues_;  // By stream.
  std::vector<Mark> events_;
  std::optional<Capture> capture_;
};

/// A task that finishes at once.
template <class Work>
StreamSimulator::Task at_once(Work work) {
  return [work] {
    work();
    return true;
  };
}

}  // namespace shardseg::test
