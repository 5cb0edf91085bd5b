#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/json.h"
#include "nn/graph/window.h"

namespace shardseg::nn {

/// One entry of a graph's "layers", as its kind reads it. Each key is checked, and noted with its default
/// filled in. Every refusal names the layer.
class Entry {
 public:
  /// `position` counts from 1, and names an entry whose own name is unusable.
  Entry(const Json& given, size_t position);

  const std::string& name() const { return name_; }

  /// Without a `fallback`, the key is required.
  int64_t integer(const char* key, std::optional<int64_t> fallback, int64_t least, int64_t most);
  double number(const char* key, double fallback, double least, double most);
  bool flag(const char* key, bool fallback);
  /// One number stands for all three axes.
  Int3 triple(const char* key, const Int3& fallback, int64_t least, int64_t most);
  /// The index of the word. The first is the default, unless the key is `required`.
  size_t choice(const char* key, const std::vector<std::string>& words, bool required = false);
  /// "padding": a number, one per axis, or [low, high] per axis. Where `same` is given, that word stands for
  /// it.
  Padding padding(const std::optional<Padding>& fallback, const std::optional<Padding>& same = {});
  /// "channels": a number, or the word "outputs".
  int64_t channels(int64_t outputs);
  /// "inputs": names of layers.
  std::vector<std::string> inputs(const std::string& fallback);
  bool has(const char* key) const { return given_.contains(key); }

  /// All that was read. Refuses any other key.
  Json finish();

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    shardseg::refuse("In the graph, layer {} {}", title_, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  /// Null where the key is absent.
  const Json* find(const char* key, bool required);
  [[noreturn]] void refuse_value(const char* key, const std::string& wanted) const;

  const Json& given_;
  std::string name_;
  std::string title_;
  Json read_ = Json::object();
};

/// For the inputs of an entry whose other keys are not read yet. Empty where it gives none, or bad ones.
std::vector<std::string> listed_names(const Json& value);

}  // namespace shardseg::nn
