#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "report/chart.h"
#include "report/html.h"
#include "report/sections.h"

namespace shardseg::report {
namespace {

constexpr int64_t kMostShardsDrawn = 16;  // Per axis.

struct Part {
  const char* name;
  const char* colour;
  double amount;
};

std::string breakdown(const std::vector<Part>& parts, std::string (*format)(double)) {
  double total = 0;
  for (const Part& part : parts) total += std::max(part.amount, 0.0);
  if (total <= 0) return "";
  std::string bar;
  std::string rows;
  for (const Part& part : parts) {
    if (part.amount <= 0) continue;
    const double percent = 100 * part.amount / total;
    bar += fmt::format(R"(<i style="width:{:.2f}%;background:{}"></i>)", percent, part.colour);
    rows += fmt::format("<tr><td>{}</td><td>{}</td><td>{:.1f}%</td></tr>",
                        legend_entry(part.colour, part.name), format(part.amount), percent);
  }
  return fmt::format(R"(<div class="bar">{}</div><table>{}</table>)", bar, rows);
}

std::string time_card(const History& history) {
  return card(
      "Where the time goes",
      breakdown({{"Compute and exchange", kBlue, history.total_step_seconds - history.total_waiting_seconds},
                 {"Waiting for data", kOrange, history.total_waiting_seconds},
                 {"Validation", kGreen, history.total_validation_seconds}},
                short_duration),
      "shardseg bench splits a step further, into compute and each kind of traffic.");
}

std::string memory_card(const RunFacts& facts) {
  const int64_t planned = facts.activation_bytes + facts.parameter_bytes + facts.staging_bytes;
  // A GPU's buffers are no part of the process's resident memory.
  const bool on_host = lowercase(facts.device).starts_with("cpu");
  const auto amount = [](int64_t bytes) { return static_cast<double>(bytes); };
  return card("Memory of the largest rank",
              breakdown({{"Activations", kBlue, amount(facts.activation_bytes)},
                         {"Weights and optimizer", kGreen, amount(facts.parameter_bytes)},
                         {"Staged input", kOrange, amount(facts.staging_bytes)},
                         {"Libraries and the rest", kGrey, on_host ? amount(facts.peak_bytes - planned) : 0}},
                        [](double bytes) { return format_bytes(static_cast<uint64_t>(bytes)); }),
              facts.peak_bytes > 0
                  ? "The process peaked at " + format_bytes(facts.peak_bytes) + " of host memory."
                  : "");
}

/// The patch as a block seen from above at an angle, with D upwards, and the shards pulled apart.
std::string draw_shards(const Int3& patch, const Int3& shards) {
  const auto longest = static_cast<double>(*std::max_element(patch.begin(), patch.end()));
  const Int3 counts = per_axis([&](int a) { return std::min(shards[a], kMostShardsDrawn); });
  Double3 side{};
  for (int a = 0; a < 3; ++a) side[a] = 96 * std::max(static_cast<double>(patch[a]) / longest, 0.15);
  const auto face = [&](const Int3& shard, int fixed_axis, const char* shade) {
    std::string corners;
    for (const int corner : {0, 1, 3, 2}) {
      Double3 at{};
      for (int a = 0; a < 3; ++a) {
        const bool far_side = a == fixed_axis || (corner >> ((a - fixed_axis + 2) % 3) & 1) != 0;
        const double gap = counts[a] > 1 ? 0.14 : 0;
        at[a] = side[a] *
                ((static_cast<double>(shard[a]) + (far_side ? 1 - gap : 0)) / static_cast<double>(counts[a]) -
                 0.5);
      }
      corners +=
          fmt::format("{:.1f},{:.1f} ", 200 + 0.87 * (at[2] - at[1]), 86 + 0.36 * (at[1] + at[2]) - at[0]);
    }
    return fmt::format(R"(<polygon points="{}" fill="{}"/>)", corners, shade);
  };
  std::string faces;
  for (int64_t i = 0; i < product(counts); ++i) {
    const Int3 shard{i / counts[2] / counts[1], i / counts[2] % counts[1], i % counts[2]};
    // Only the outer layers can be seen.
    if (shard[0] + 2 < counts[0] && shard[1] + 2 < counts[1] && shard[2] + 2 < counts[2]) continue;
    faces += face(shard, 0, "#a9c6f7") + face(shard, 1, "#2c5cb8") + face(shard, 2, "#5b8fe8");
  }
  std::string labels;
  for (int a = 0; a < 3; ++a) {
    labels += fmt::format(R"(<text x="{}" y="{}">{} {} / {}</text>)", std::array{20, 292, 20}[a],
                          std::array{90, 160, 160}[a], "DHW"[a], patch[a], shards[a]);
  }
  return fmt::format(
      R"(<svg viewBox="0 0 400 172" role="img" aria-label="The patch, cut into shards">{}<g fill="currentColor" opacity=".7" font-size="13">{}</g></svg>)",
      faces, labels);
}

std::string layout_card(const RunFacts& facts) {
  if (product(facts.patch) <= 0 || product(facts.shards) <= 0) return "";
  const Int3 largest = per_axis([&](int a) { return ceil_div(facts.patch[a], facts.shards[a]); });
  return card("Shard layout", draw_shards(facts.patch, facts.shards),
              fmt::format("{} {} × {} shards of about {} voxels. A rank sends {} per step.", facts.replicas,
                          facts.replicas == 1 ? "replica" : "replicas", to_string(facts.shards),
                          to_string(largest), format_bytes(facts.sent_bytes)));
}

}  // namespace

std::string resource_cards(const History& history, const RunFacts& facts) {
  return time_card(history) + memory_card(facts) + layout_card(facts);
}

}  // namespace shardseg::report
