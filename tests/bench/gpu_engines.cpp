// Times this project's 3 x 3 x 3 kernels against cuDNN's engines on a GPU, in bf16.
// usage: gpu_engines SAMPLES,D,H,W,IN,OUT...

#include <fmt/core.h>

#include <cstdio>
#include <span>
#include <sstream>

#include "core/fail.h"
#include "kernels/cuda/cudnn/trial.h"
#include "kernels/cuda/gpus.h"

namespace shardseg::kernels::cudnn {
namespace {

constexpr int kEngines = 8;

ConvShape parse_shape(const char* text) {
  ConvShape shape{.type = DType::bf16, .kernel = {3, 3, 3}, .pad_low = {1, 1, 1}};
  std::istringstream fields(text);
  for (int64_t* field : {&shape.samples, shape.input.data(), &shape.input[1], &shape.input[2],
                         &shape.in_channels, &shape.out_channels}) {
    if (!(fields >> *field) || *field < 1) fail("'{}' is not SAMPLES,D,H,W,IN,OUT.", text);
    fields.ignore();
  }
  shape.output = shape.input;
  return shape;
}

void compare(Device& device, const GpuInfo& gpu, Handle& handle, const Call& call) {
  const std::optional<hopper::Plan> own = hopper::Plan::make(call.shape, call.direction, gpu.multiprocessors);
  if (!own) return;
  Trial trial(device, handle, call);
  const std::string fault = trial.fault(Engine::of(*own));
  const double ours = trial.seconds(Engine::of(*own));
  std::vector<double> theirs;
  EngineList list(handle, call, false);
  for (std::optional<Engine> engine;
       theirs.size() < kEngines && (engine = list.next()) && !engine->last_resort;)
    theirs.push_back(trial.seconds(*engine));
  const ConvShape& s = call.shape;
  const double flops = 2.0 * static_cast<double>(s.samples * product(s.output) * s.weight_elements());
  const std::string name = to_string(call);
  fmt::print("{:64} {:7.1f} {:7.0f} {:7.1f} {:7.1f} {:6} {}\n", name.substr(0, name.find("-kernel")),
             ours * 1e6, flops / ours * 1e-12, theirs.at(0) * 1e6, std::ranges::min(theirs) * 1e6,
             own->likely_fastest() ? "ours" : "cuDNN", fault);
  std::fflush(stdout);
}

void compare_all(std::span<char*> shapes) {
  const GpuSurvey survey = survey_gpus();
  if (!survey.problem.empty()) fail("{}", survey.problem);
  const GpuInfo& gpu = survey.gpus.front();
  if (gpu.capability != 90) fail("The kernels need an sm_90 GPU, and this is a {}.", gpu.name);
  const std::unique_ptr<Device> device = open_gpu(gpu, {});
  Handle handle;
  fmt::print("{:64} {:>7} {:>7} {:>7} {:>7} {}\n", gpu.name + ", microseconds", "ours", "TFLOP/s", "first",
             "best", "untimed choice");
  for (const char* text : shapes) {
    for (const ConvDirection direction :
         {ConvDirection::forward, ConvDirection::data_gradient, ConvDirection::weight_gradient})
      compare(*device, gpu, handle, {parse_shape(text), direction});
  }
}

}  // namespace
}  // namespace shardseg::kernels::cudnn

int main(int argc, char** argv) {
  try {
    shardseg::kernels::cudnn::compare_all({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
