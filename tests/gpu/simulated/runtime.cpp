// The CUDA runtime's streams, events and graphs, with its rules on capture.

#include <fstream>
#include <utility>

#include "tests/gpu/simulated/machine.h"

using shardseg::test::StreamSimulator;

struct CUstream_st {
  int index;
};
struct CUevent_st {
  int index;
  int capture = 0;  // The one that last recorded it.
};
/// What the device is given.
struct Tally {
  int64_t launches = 0;
  int64_t collectives = 0;
};
struct CUgraph_st {
  StreamSimulator::Captured calls;
  Tally tally;
};
struct CUgraphExec_st : CUgraph_st {};

namespace shardseg::simulated {
namespace {

constexpr cudaError_t kBreach = cudaErrorUnknown;

std::string last_breach;
bool faulted = false;
int captures = 0;
Tally given;
Tally captured;

void report_tally() {
  if (settings().tally.empty()) return;
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  if (rank == nullptr) rank = std::getenv("PMI_RANK");
  std::ofstream(settings().tally + "/" + (rank != nullptr ? rank : "0"), std::ios::app)
      << given.launches << ' ' << given.collectives << ' ' << library_memory().bytes << ' '
      << library_memory().unmeasured << '\n';
}

cudaError_t query(const std::function<bool()>& done) {
  if (simulator().capturing()) return breach("the host waited during a capture");
  const bool finished = done();
  if (std::exchange(faulted, false)) return kBreach;
  return finished ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t block(const std::function<bool()>& done) {
  const cudaError_t status = query(done);
  return status == cudaErrorNotReady ? breach("the host blocked on work that needs other ranks") : status;
}

}  // namespace

int stream_index(cudaStream_t stream) { return stream->index; }
int capture_of(cudaStream_t stream) { return simulator().captures(stream->index) ? captures : 0; }

cudaError_t breach(const std::string& what) {
  last_breach = what;
  return kBreach;
}

void fault(const std::string& what) {
  if (!faulted) breach(what);
  faulted = true;
}

cudaError_t enqueue(cudaStream_t stream, StreamSimulator::Task task, bool collective) {
  if (stream == nullptr) return breach("work went to the default stream");
  if (simulator().capturing() && capture_of(stream) == 0) return breach("work escaped a capture");
  Tally& tally = simulator().capturing() ? captured : given;
  ++(collective ? tally.collectives : tally.launches);
  simulator().enqueue(stream->index, std::move(task));
  return cudaSuccess;
}

}  // namespace shardseg::simulated

using namespace shardseg::simulated;

const char* cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorNoDevice) return "no CUDA-capable device is detected";
  return status == kBreach ? last_breach.c_str() : "a simulated error";
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/, int /*priority*/) {
  *stream = new CUstream_st{simulator().create_stream()};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return query([&] { return simulator().finish_stream(stream->index); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return block([&] { return simulator().finish_stream(stream->index); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st{simulator().create_event()};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->capture = capture_of(stream);
  simulator().record(event->index, stream->index);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (event->capture != (simulator().capturing() ? captures : 0)) return breach("an event crossed a capture");
  simulator().wait(stream->index, event->index);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (event->capture != 0) return breach("the host asked about a captured event");
  return query([&] { return simulator().reach_event(event->index); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (event->capture != 0) return breach("the host waited for a captured event");
  return block([&] { return simulator().reach_event(event->index); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (simulator().capturing()) return breach("captures were nested");
  ++captures;
  captured = {};
  simulator().begin_capture(stream->index);
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  std::optional<StreamSimulator::Captured> calls = simulator().end_capture();
  *graph = calls ? new CUgraph_st{std::move(*calls), captured} : nullptr;
  return calls ? cudaSuccess : breach("a forked stream did not rejoin the capture");
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  simulator().launch(executable->calls, stream->index);
  given.launches += executable->tally.launches;
  given.collectives += executable->tally.collectives;
  report_tally();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
