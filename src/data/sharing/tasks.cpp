#include "data/sharing/tasks.h"

#include <malloc.h>
#include <omp.h>

#include <atomic>
#include <future>
#include <numeric>

#include "core/packing.h"
#include "core/progress.h"
#include "core/stop.h"

namespace shardseg::data {
namespace {

constexpr int kMostThreads = 4;  // Each holds boxes of up to 100 MB.
constexpr std::chrono::seconds kQuietTime{1};

/// Cuts the tasks [first, end) into runs of about equal weight, and returns where each starts, and `end`.
std::vector<int64_t> cut(const std::vector<int64_t>& weights, int64_t first, int64_t end, int64_t runs) {
  const double total = std::accumulate(weights.begin() + first, weights.begin() + end, 0.0);
  std::vector<int64_t> starts{first};
  double done = 0;
  for (int64_t task = first; task < end; done += static_cast<double>(weights[task++])) {
    const double middle = done + static_cast<double>(weights[task]) / 2;
    while (std::ssize(starts) < runs && middle * runs > total * starts.size()) starts.push_back(task);
  }
  starts.resize(runs + 1, end);
  return starts;
}

}  // namespace

std::vector<std::string> share_tasks(const std::vector<int64_t>& weights, const Group& group,
                                     const std::string& doing, const std::function<Worker()>& make_worker) {
  const std::vector<int64_t> of_ranks = cut(weights, 0, std::ssize(weights), group.size());
  const int64_t first = of_ranks[group.rank()];
  std::vector<std::string> mine(of_ranks[group.rank() + 1] - first);
  const std::vector<int64_t> of_threads =
      cut(weights, first, first + std::ssize(mine), std::min(omp_get_max_threads(), kMostThreads));

  std::atomic<int64_t> done = 0;
  std::atomic<bool> failed = false;
  const auto work = [&](int64_t from, int64_t end) {
    try {
      const Worker worker = make_worker();
      for (int64_t task = from; task < end && !failed; ++task, ++done) {
        stop_if_requested();
        mine[task - first] = worker(task);
      }
    } catch (...) {
      failed = true;
      throw;
    }
  };
  std::vector<std::future<void>> threads;
  for (size_t t = 0; t + 1 < of_threads.size(); ++t) {
    threads.push_back(std::async(std::launch::async, work, of_threads[t], of_threads[t + 1]));
  }
  Progress progress("piece", std::ssize(mine));
  for (std::future<void>& thread : threads) {
    while (thread.wait_for(kQuietTime) != std::future_status::ready) {
      stop_if_requested();  // Only this thread hears the other ranks.
      progress.update(done, doing);
    }
    thread.get();
  }
  malloc_trim(0);  // Or the threads' scratch would stay resident for the whole run.

  std::vector<std::string> results;
  for (const std::string& bytes : group.all_gather(pack(mine))) {
    for (std::string& result : unpack<std::vector<std::string>>(bytes)) results.push_back(std::move(result));
  }
  return results;
}

}  // namespace shardseg::data
