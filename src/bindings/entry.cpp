// The two functions that the Python package calls. One thread makes all calls but `shardseg_stop`.
#include <omp.h>

#include <set>

#include "bindings/calls.h"
#include "core/fail.h"
#include "shardseg/host.h"

namespace shardseg::bindings {
namespace {

/// Never destroyed at exit, when its peers may be gone.
Job* job = nullptr;

Job& started_job() {
  if (job == nullptr) job = new Job(Job::Mistakes::thrown);
  return *job;
}

Json ranks_call(const Call& /*call*/) {
  const Group& world = started_job().world();
  return {{"rank", world.rank()}, {"ranks", world.size()}};
}

/// A rank whose script has ended refuses the others' calls, so that they do not wait for it.
Json exit_call(const Call& /*call*/) {
  if (job == nullptr) return {};
  while (std::ranges::count(job->world().all_gather("exit"), "exit") < job->world().size()) continue;
  disconnect_models();
  delete std::exchange(job, nullptr);
  return {};
}

void require_same_call(const std::string& name, const Group& world) {
  const std::vector<std::string> names = world.all_gather(name);
  const auto other = std::ranges::find_if(names, [&](const std::string& theirs) { return theirs != name; });
  if (other == names.end()) return;
  refuse(
      "Rank {} is at {}, and rank {} at {}. Make the same calls on all ranks, or load a model with "
      "alone=True.",
      world.rank(), name, other - names.begin(), *other);
}

Json dispatch(const Json& request, const HostLink& host) {
  static const std::map<std::string, Json (*)(const Call&)> kCalls{{"train", train_call},
                                                                   {"plan", plan_call},
                                                                   {"evaluate", evaluate_call},
                                                                   {"check_graph", check_graph_call},
                                                                   {"load", load_call},
                                                                   {"predict_files", predict_files_call},
                                                                   {"predict_array", predict_array_call},
                                                                   {"read_result", read_result_call},
                                                                   {"drop_result", drop_result_call},
                                                                   {"unload", unload_call},
                                                                   {"ranks", ranks_call},
                                                                   {"exit", exit_call}};
  const std::string name = request.at("call");
  const auto call = kCalls.at(name);
  if (!request.value("together", false)) return call({request, host, Group()});
  require_same_call(name, started_job().world());
  Json answer;
  try {
    job->together([&] { answer = call({request, host, job->world()}); });
  } catch (...) {
    disconnect_models();
    throw;
  }
  return answer;
}

Listener listener_for(const Json& request, const HostLink& host) {
  const auto kinds = request.value("listens", std::set<std::string>());
  Listener listener;
  if (kinds.contains("on_message"))
    listener.on_message = [&host](const std::string& line) { host.send("on_message", line); };
  if (kinds.contains("on_progress")) {
    listener.on_progress = [&host](const std::string& text, int64_t done, int64_t total) {
      host.send("on_progress", {{"text", text}, {"done", done}, {"total", total}});
    };
  }
  return listener;
}

/// Puts back what a call changes, since it may run inside another one's callback.
class Surroundings {
 public:
  explicit Surroundings(Listener listener) : earlier_(set_listener(std::move(listener))) {}
  ~Surroundings() {
    set_listener(earlier_);
    omp_set_num_threads(threads_);
  }

 private:
  Listener earlier_;
  int threads_ = omp_get_max_threads();
};

void answer_request(const char* text, const HostLink& host) {
  const Json request = parse_json(text, "The request");
  const Surroundings surroundings(listener_for(request, host));
  std::optional<Interruptible> interruptible;
  if (request.value("stoppable", false)) interruptible.emplace();
  host.send("answer", dispatch(request, host));
}

}  // namespace
}  // namespace shardseg::bindings

extern "C" void shardseg_call(const char* request, const shardseg::bindings::HostLink* host) noexcept {
  try {
    shardseg::bindings::answer_request(request, *host);
  } catch (const shardseg::Stopped& stop) {
    host->send("stopped", stop.what());
  } catch (const shardseg::InputError& error) {
    host->send("input_error", error.what());
  } catch (const std::bad_alloc&) {
    host->send("error", "Out of memory. Use more ranks, a smaller data.patch, or train.recompute.");
  } catch (const std::exception& error) {
    host->send("error", error.what());
  }
}

extern "C" void shardseg_stop() noexcept { shardseg::Interruptible::request(); }
