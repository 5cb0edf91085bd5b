#include "tests/support/stream_simulator.h"

#include <algorithm>

#include "core/random.h"

namespace shardseg::test {

int StreamSimulator::create_stream() {
  queues_.push_back({static_cast<int>(queues_.size()), {}});
  return queues_.back().role;
}

int StreamSimulator::create_event() {
  events_.push_back(std::make_shared<bool>(true));
  return static_cast<int>(events_.size()) - 1;
}

StreamSimulator::Mark StreamSimulator::mark(int queue) {
  const Mark reached = std::make_shared<bool>(false);
  queues_.at(queue).tasks.emplace_back([reached] { return *reached = true; });
  return reached;
}

void StreamSimulator::await(int queue, const Mark& mark) {
  queues_.at(queue).tasks.emplace_back([mark] { return *mark; });
}

void StreamSimulator::submit(Call call) {
  if (capture_ && (call.kind == Call::wait || captures(call.stream))) return capture(std::move(call));
  if (call.kind == Call::task) queues_.at(call.stream).tasks.push_back(std::move(call.work));
  if (call.kind == Call::record) events_.at(call.event) = mark(call.stream);
  if (call.kind == Call::wait) await(call.stream, events_.at(call.event));
}

void StreamSimulator::begin_capture(int origin) { capture_ = {origin, {}, {{origin, {}}}, {}}; }

void StreamSimulator::capture(Call call) {
  if (call.kind == Call::task) ++capture_->seen[call.stream][call.stream];
  if (call.kind == Call::record) capture_->events[call.event] = capture_->seen[call.stream];
  if (call.kind == Call::wait && capture_->events.contains(call.event)) {
    Clock& clock = capture_->seen[call.stream];
    for (const auto& [stream, tasks] : capture_->events[call.event])
      clock[stream] = std::max(clock[stream], tasks);
  }
  capture_->calls.push_back(std::move(call));
}

std::optional<StreamSimulator::Captured> StreamSimulator::end_capture() {
  Capture ended = std::move(*capture_);
  capture_.reset();
  for (auto& [stream, clock] : ended.seen) {
    if (ended.seen[ended.origin][stream] < clock[stream]) return std::nullopt;
  }
  return std::move(ended.calls);
}

void StreamSimulator::launch(const Captured& graph, int origin) {
  for (Call call : graph) {
    if (call.stream != origin) {
      if (!graph_queues_.contains(call.stream)) {
        graph_queues_[call.stream] = create_stream();
        queues_.back().role = call.stream;
      }
      call.stream = graph_queues_[call.stream];
    }
    submit(std::move(call));
  }
}

bool StreamSimulator::run_one() {
  constexpr uint64_t kTurnsPerShuffle = 5;
  const Random random = Random(order_).fork(turns_++ / kTurnsPerShuffle);
  std::vector<std::pair<uint64_t, Queue*>> waiting;
  for (Queue& queue : queues_) {
    const uint64_t place = order_ == 0 ? queue.role : order_ == 1 ? ~queue.role : random.bits(queue.role);
    if (!queue.tasks.empty()) waiting.emplace_back(place, &queue);
  }
  std::stable_sort(waiting.begin(), waiting.end(), [](auto& a, auto& b) { return a.first < b.first; });
  for (const auto& [place, queue] : waiting) {
    if (!queue->tasks.front()()) continue;
    queue->tasks.pop_front();
    return true;
  }
  return false;
}

bool StreamSimulator::run_until(const std::function<bool()>& done) {
  if (done()) return true;
  memory_.open();
  while (!done() && run_one()) {
  }
  memory_.close();
  return done();
}

bool StreamSimulator::reach_event(int event) {
  return run_until([&] { return *events_.at(event); });
}

bool StreamSimulator::finish_stream(int stream) {
  return run_until([&] { return queues_.at(stream).tasks.empty(); });
}

bool StreamSimulator::finish_all() {
  return run_until([&] {
    return std::all_of(queues_.begin(), queues_.end(),
                       [](const Queue& queue) { return queue.tasks.empty(); });
  });
}

}  // namespace shardseg::test
