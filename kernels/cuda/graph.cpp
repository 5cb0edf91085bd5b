#include "kernels/cuda/check.h"
#include "kernels/cuda/streams.h"

namespace shardseg::kernels::cuda {

/// Towards events, a launch counts as one piece of work on the compute stream.
class Streams::CapturedGraph : public Graph {
 public:
  CapturedGraph(Streams& streams, cudaGraph_t graph, Capture capture)
      : streams_(streams), capture_(std::move(capture)), transports_(streams.live_transports()) {
    check(cudaGraphInstantiateWithFlags(&executable_, graph, cudaGraphInstantiateFlagUseNodePriority),
          "preparing a graph");
  }
  ~CapturedGraph() override {
    if (streams_.drain()) cudaGraphExecDestroy(executable_);
  }

  void launch() override {
    cudaStream_t compute = streams_.native(Stream::compute);
    for (const int id : capture_.awaited) streams_.wait(Stream::compute, Event{id});
    check(cudaGraphLaunch(executable_, compute), "launching a graph");
    check(cudaEventRecord(end_.get(), compute), "recording an event");
    for (const int id : capture_.recorded) streams_.events_[id].latest = end_;
  }

 private:
  Streams& streams_;
  Capture capture_;
  std::vector<std::shared_ptr<Transport>> transports_;
  NativeEvent end_ = make_event();
  cudaGraphExec_t executable_ = nullptr;
};

std::unique_ptr<Graph> Streams::capture(const std::function<void()>& enqueue) {
  cudaStream_t compute = native(Stream::compute);
  // The default mode would also restrict the threads of the loader and of NCCL.
  check(cudaStreamBeginCapture(compute, cudaStreamCaptureModeThreadLocal), "starting a capture");
  capture_ = Capture{};
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  Capture captured = std::move(*capture_);
  capture_.reset();

  cudaGraph_t graph = nullptr;
  const cudaError_t status = cudaStreamEndCapture(compute, &graph);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(graph, cudaGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  check(status, "capturing a step");
  return std::make_unique<CapturedGraph>(*this, graph, std::move(captured));
}

}  // namespace shardseg::kernels::cuda
