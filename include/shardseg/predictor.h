#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardseg/array.h"
#include "shardseg/runtime.h"

namespace shardseg {

/// What `predict.memory` bounds: prediction's own buffers, or also what the process has held before.
enum class MemoryScope : uint8_t { prediction, process };

struct CaseOutcome {
  enum class State : uint8_t { predicted, skipped, failed };

  std::string name;
  std::filesystem::path output;
  State state = State::predicted;
  std::string problem;  // Why it failed, and the remedy.
};

struct PredictOptions {
  std::string format;          // An ending, such as ".ome.zarr", in place of each input's.
  std::optional<Box> region;   // Of the input's voxels. The result has its shape, and lies at its place.
  std::filesystem::path mask;  // Covers the input at any resolution. Where it is 0, the result is background.
};

/// On the image's grid. The arrays own what they read, which lies in scratch files if it is large.
struct ArrayPrediction {
  Array labels;                        // Or ids.
  std::optional<Array> probabilities;  // With predict.probabilities: a channel for each output.
  std::optional<Array> uncertainty;
  std::string objects;  // With ids: their table, as CSV.
};

/// What a model takes and finds.
struct ModelInterface {
  int64_t channels = 1;
  std::vector<std::string> label_names;
  std::vector<int64_t> label_values;
};

/// Segments volumes of any size with a model or an ensemble, as `config.predict` says. All ranks of the
/// runtime make the same calls, and get the same answers.
class Predictor {
 public:
  /// Each of `models` is a model file or a run's folder. `config` is as `open_runtime` left it, and `runtime`
  /// must outlive this. Throws InputError.
  Predictor(Runtime& runtime, Config config, const std::vector<std::filesystem::path>& models,
            MemoryScope scope = MemoryScope::prediction);
  ~Predictor();

  ModelInterface model_interface() const;

  /// Writes the segmentation of a volume, or of each case in a folder, into the folder `out`. It skips a case
  /// that is finished, and goes on past a bad one. Throws InputError if no case could work, as when the
  /// memory budget is too small. `format` is an ending, such as ".ome.zarr", in place of each input's.
  std::vector<CaseOutcome> predict(const std::filesystem::path& input, const std::filesystem::path& out,
                                   const std::string& format = "");
  /// Here and above, `input` may be the URL of a Zarr or N5 volume, and `out` one in S3.
  std::vector<CaseOutcome> predict(const std::filesystem::path& input, const std::filesystem::path& out,
                                   const PredictOptions& options);
  /// The same as for a file. The network stays on the device for the next array. Throws InputError.
  ArrayPrediction predict(const Array& image);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardseg
