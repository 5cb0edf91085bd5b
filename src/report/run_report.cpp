#include "report/run_report.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

#include "core/files.h"
#include "core/text.h"
#include "report/html.h"
#include "report/sections.h"
#include "shardseg/error.h"

namespace shardseg::report {
namespace {

std::string tile(std::string_view name, std::string_view value, std::string_view detail) {
  return fmt::format(R"(<div class="card"><dt>{}</dt><dd>{}<small>{}</small></dd></div>)", name, value,
                     detail);
}

std::string tiles(const History& history, const RunFacts& facts) {
  std::string html;
  if (!history.dice.empty()) {
    html += tile(history.score.empty() ? "Validation Dice" : "Validation score",
                 fixed((history.score.empty() ? history.dice : history.score).last()),
                 fmt::format("best {} at step {}", fixed(history.best_dice), grouped(history.best_step)));
  }
  if (!history.loss.empty()) {
    html += tile("Loss", fixed(history.loss.last()), "from " + fixed(history.loss.points().front().mean));
  }
  html += tile(
      "Steps", grouped(history.steps),
      fmt::format("{}{} skipped", facts.planned_steps > 0 ? "of " + grouped(facts.planned_steps) + ", " : "",
                  grouped(history.skipped)));
  if (history.total_step_seconds > 0 && history.steps > 0) {
    const double each = history.total_step_seconds / static_cast<double>(history.steps);
    const double left = each * static_cast<double>(facts.planned_steps - history.steps);
    html += tile("Time", short_duration(history.total_step_seconds + history.total_validation_seconds),
                 facts.status == "training" && left > 0 ? "about " + format_duration(left) + " left"
                                                        : "with validation");
    html += tile("Step time", short_duration(each),
                 fixed(static_cast<double>(facts.samples_per_step) / each, 1) + " patches/s");
  }
  if (facts.peak_bytes > 0) html += tile("Peak memory", format_bytes(facts.peak_bytes), "largest process");
  return "<dl class=\"tiles\">" + html + "</dl>\n";
}

std::string header(const std::string& name, const RunFacts& facts) {
  std::vector<std::string> parts;
  if (facts.ranks > 0) {
    parts.push_back(fmt::format("{} {} of {} {}", facts.ranks, facts.ranks == 1 ? "rank" : "ranks",
                                facts.threads, facts.threads == 1 ? "thread" : "threads"));
  }
  parts.insert(parts.end(), {facts.device, facts.precision});
  if (facts.parameters > 0) parts.push_back(grouped(facts.parameters) + " parameters");
  if (product(facts.patch) > 0) parts.push_back("patches of " + to_string(facts.patch));
  std::erase(parts, "");
  return fmt::format(
      "<header><h1>{} {}</h1><p>{}</p>{}</header>\n", escape(name),
      facts.status.empty() ? "" : fmt::format(R"(<span class="status {0}">{0}</span>)", escape(facts.status)),
      escape(join(parts, " · ")), facts.reason.empty() ? "" : "<p>" + escape(facts.reason) + "</p>");
}

std::string section(const char* title, const char* layout, const std::string& cards) {
  return cards.empty() ? ""
                       : fmt::format("<h2>{}</h2>\n<div class=\"{}\">\n{}</div>\n", title, layout, cards);
}

std::string footer(const RunFacts& facts) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%Y-%m-%d %H:%M UTC", gmtime_r(&now, &parts));
  return fmt::format("<footer>shardseg {} · written {}</footer>\n", escape(facts.program_version),
                     date.data());
}

std::string folder_name(const fs::path& folder) {
  const fs::path whole = fs::absolute(folder).lexically_normal();
  return (whole.has_filename() ? whole : whole.parent_path()).filename().string();
}

}  // namespace

struct RunReport::State {
  fs::path run;
  History history;
  std::string validation;  // Slices cost reads of whole volumes, so they are drawn once per summary.
  fs::file_time_type validation_time;

  void update_validation(const RunFacts& facts) {
    std::error_code missing;
    const auto written = fs::last_write_time(run / "summary.json", missing);
    if (!missing && written == validation_time) return;
    validation_time = written;
    try {
      infer::Summary summary = infer::read_summary(run / "summary.json");
      // The run's folder may have moved since, or been named from another directory.
      for (infer::CaseScores& scores : summary.cases)
        scores.prediction = run / "validation" / scores.prediction.filename();
      validation = validation_cards(summary, facts);
    } catch (const InputError&) {
      validation.clear();
    }
  }
};

RunReport::RunReport(fs::path run) : state_(std::make_unique<State>(State{std::move(run)})) {}
RunReport::~RunReport() = default;

void RunReport::refresh() {
  const fs::path& run = state_->run;
  History& history = state_->history;
  history.catch_up(run / "metrics.jsonl");
  const RunFacts facts = read_run_facts(run);
  state_->update_validation(facts);

  const std::string name = folder_name(run);
  const bool live = facts.status == "training" || facts.status == "validating";
  const std::string config = R"(<details class="card"><summary>config.json</summary><pre>)" +
                             escape(facts.config) + "</pre></details>\n";
  const std::string body = header(name, facts) + tiles(history, facts) +
                           section("Training", "grid", curve_cards(history, facts)) +
                           section("Validation", "stack", state_->validation) +
                           section("Resources", "grid", resource_cards(history, facts)) +
                           section("Settings", "stack", facts.config.empty() ? "" : config) + footer(facts);
  write_file(run / "report.html", fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
{}<title>{} · shardseg</title>
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                                              live ? "<meta http-equiv=\"refresh\" content=\"30\">\n" : "",
                                              escape(name), kStyleSheet, body));
}

}  // namespace shardseg::report
