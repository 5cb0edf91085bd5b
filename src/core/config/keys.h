#pragma once

#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "core/json_fwd.h"
#include "shardseg/config.h"

namespace shardseg {

/// Inclusive bounds.
struct Range {
  double low = 0;
  double high = 1e15;
};
constexpr Range kPositive{std::numeric_limits<float>::min(), 1e15};
constexpr Range kFraction{0, 1};
constexpr Range kBelowOne{0, 0.999999};

/// Ties one config key to its field.
struct Key {
  std::string name;
  std::string expects;                    // Completes "<name> must be ...".
  std::function<bool(const Json&)> read;  // False if the value does not fit.
  std::function<Json()> write;
  std::function<void()> leave_to_planner;  // Set if "auto" means the same as leaving the key out.
  bool takes_any_word = false;             // After --set, its value need not be JSON.
  bool takes_a_file = false;               // A string names a JSON file that holds the value.

  /// Also accepts a word, which sets `flag`, as "auto" does for the learning rate.
  Key& or_word(const std::string& word, bool& flag);
  /// Also accepts "auto", which resets `field` for the planner to fill in.
  template <class T>
  Key& or_auto(T& field) {
    return or_auto([&field] { field = T{}; }, [&field] { return field == T{}; });
  }
  Key& or_auto(std::function<void()> reset, std::function<bool()> is_reset);
};

/// The keys of one Config. Each section declares its own, in a file beside this one.
class Keys {
 public:
  explicit Keys(Config& config);

  Key& flag(const char* name, bool& field);
  /// Also accepts "auto", which empties it.
  Key& flag(const char* name, std::optional<bool>& field);
  Key& integer(const char* name, int64_t& field, Range range = {});
  Key& number(const char* name, double& field, Range range = {});
  Key& text(const char* name, std::string& field);
  /// Held as compact text, which is empty for none.
  Key& object(const char* name, std::string& field);
  Key& triple(const char* name, Int3& field, Range range);
  Key& integers(const char* name, std::vector<int64_t>& field, Range range);
  Key& numbers(const char* name, std::vector<double>& field, Range range);
  Key& texts(const char* name, std::vector<std::string>& field);
  Key& triples(const char* name, std::vector<Int3>& field, Range range);
  Key& custom(Key key);

  /// `words` name the enumerators in their order.
  template <class Enum>
  Key& choice(const char* name, Enum& field, std::vector<std::string> words) {
    return choice(
        name, std::move(words), [&field] { return static_cast<size_t>(field); },
        [&field](size_t index) { field = static_cast<Enum>(index); });
  }
  Key& choice(const char* name, std::vector<std::string> words, std::function<size_t()> get,
              std::function<void(size_t)> set);

  const std::vector<Key>& all() const { return keys_; }

 private:
  std::vector<Key> keys_;
};

void declare_keys(Keys& keys, DeviceConfig& hardware);
void declare_keys(Keys& keys, CpuConfig& cpu);
void declare_keys(Keys& keys, ParallelConfig& parallel);
void declare_keys(Keys& keys, DataConfig& data);
void declare_keys(Keys& keys, ModelConfig& model);
void declare_keys(Keys& keys, LossConfig& loss);
void declare_keys(Keys& keys, OptimizerConfig& optimizer);
void declare_keys(Keys& keys, TrainConfig& train);
void declare_keys(Keys& keys, PredictConfig& predict);

}  // namespace shardseg
