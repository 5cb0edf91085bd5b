// The CUDA runtime's devices and memory.

#include "tests/gpu/simulated/machine.h"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/files.h"

namespace shardseg::simulated {
namespace {

int gpu_in_use = -1;

int64_t number(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::atoll(text) : otherwise;
}

std::string text(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : otherwise;
}

int64_t free_bytes() {
  return settings().memory - static_cast<int64_t>(simulator().memory().bytes_in_use()) -
         library_memory().bytes;
}

std::map<const std::byte*, size_t>& pinned() {
  static std::map<const std::byte*, size_t> blocks;
  return blocks;
}

/// The text after a key of the profile, without quotes.
std::string property(const std::string& key) {
  const std::string json = profile_json();
  const size_t first = json.find_first_not_of(": \"", json.find('"' + key + '"') + key.size() + 2);
  return json.substr(first, json.find_first_of(",\"\n", first) - first);
}

cudaError_t outside_capture(const char* call) {
  if (gpu_in_use < 0) return breach(fmt::format("{} came before cudaSetDevice", call));
  return simulator().capturing() ? breach(fmt::format("{} came during a capture", call)) : cudaSuccess;
}

}  // namespace

Settings::Settings()
    : profile(text("SIMULATED_PROFILE", "h100")),
      gpus(number("SIMULATED_GPUS", 8)),
      memory(number("SIMULATED_MEMORY", int64_t{16} << 30)),
      nccl(number("SIMULATED_NCCL", 22809)),
      driver(number("SIMULATED_DRIVER", CUDART_VERSION)),
      tally(text("SIMULATED_TALLY", "")),
      stuck_in(text("SIMULATED_STUCK_IN", "")),
      skipped_barrier(number("SIMULATED_SKIPPED_BARRIER", 0)),
      wrong_engines(number("SIMULATED_WRONG_ENGINES", 0)) {}

Settings& settings() {
  static Settings current;
  return current;
}

test::StreamSimulator& simulator() {
  static test::StreamSimulator one(number("SIMULATED_ORDER", 2));
  return one;
}

std::string profile_json() { return read_file(fs::path(SHARDSEG_PROFILES) / (settings().profile + ".json")); }
int current_gpu() { return gpu_in_use; }

LibraryMemory& library_memory() {
  static LibraryMemory memory;
  return memory;
}

bool reserve_for_library(int64_t bytes) {
  if (bytes > std::max<int64_t>(free_bytes(), 0)) return false;
  library_memory().bytes += bytes;
  library_memory().unmeasured += bytes;
  return true;
}

bool is_pinned(const void* data, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(data);
  auto block = pinned().upper_bound(first);
  return block != pinned().begin() && (--block, first + bytes <= block->first + block->second);
}

}  // namespace shardseg::simulated

using namespace shardseg::simulated;

cudaError_t cudaDriverGetVersion(int* version) {
  *version = static_cast<int>(settings().driver);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(settings().gpus);
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  const int version = std::stoi(property("deviceVer"));
  *properties = {};
  properties->major = version / 100;
  properties->minor = version % 100 / 10;
  properties->totalGlobalMem = settings().memory;
  ("simulated " + property("deviceName")).copy(properties->name, sizeof(properties->name) - 1);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  std::snprintf(id, length, "0000:%02X:00.0", 16 + device);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= settings().gpus) return cudaErrorInvalidDevice;
  gpu_in_use = device;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = settings().memory;
  *free = std::max<int64_t>(free_bytes(), 0);
  library_memory().unmeasured = 0;
  return outside_capture("cudaMemGetInfo");
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  if (const cudaError_t status = outside_capture("cudaMalloc")) return status;
  if (std::cmp_greater(bytes, free_bytes())) return cudaErrorMemoryAllocation;
  *data = simulator().memory().allocate(bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* data) {
  simulator().memory().release(data);
  return outside_capture("cudaFree");
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  *data = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  pinned()[static_cast<std::byte*>(*data)] = bytes;
  return outside_capture("cudaHostAlloc");
}

cudaError_t cudaFreeHost(void* data) {
  pinned().erase(static_cast<std::byte*>(data));
  std::free(data);
  return outside_capture("cudaFreeHost");
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* data) {
  attributes->type = is_pinned(data, 1) ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered;
  if (simulator().memory().holds(data, 1)) attributes->type = cudaMemoryTypeDevice;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto fits = [&](const void* data, bool on_host) {
    if (on_host && simulator().capturing()) return is_pinned(data, bytes);
    return simulator().memory().holds(data, bytes) != on_host;
  };
  if (!fits(to, kind == cudaMemcpyDeviceToHost) || !fits(from, kind == cudaMemcpyHostToDevice)) {
    return breach(
        "a copy has the wrong kind, runs past an allocation, or captures memory that is not pinned");
  }
  // Pageable memory makes the real call block.
  if (kind != cudaMemcpyDeviceToDevice && !is_pinned(kind == cudaMemcpyDeviceToHost ? to : from, bytes)) {
    if (const cudaError_t status = cudaStreamSynchronize(stream)) return status;
  }
  return enqueue(stream, shardseg::test::at_once([=] { std::memcpy(to, from, bytes); }));
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  if (!simulator().memory().holds(data, bytes)) return breach("cudaMemsetAsync runs past an allocation");
  return enqueue(stream, shardseg::test::at_once([=] { std::memset(data, value, bytes); }));
}
