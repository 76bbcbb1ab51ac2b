#include "cli/selection_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "analysis/waits/wait_analysis.h"
#include "app/formats.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/text_fields.h"
#include "cli/destination.h"
#include "formats/common/naming.h"
#include "formats/transform/estimate.h"
#include "model/unit.h"

namespace truestack {

void FilterOptions::add_to(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--mode", "MODE", "Only samples in this state: wall, cpu, gil, gil-wait, exception, tasks",
        &mode},
       {"--thread", "THREAD", "Only this thread: an id, a name or 'main'", &filter.threads},
       {"--process", "PID", "Only this process", &filter.processes},
       {"--from", "TIME", "Only samples from this time after the start: 2, 500ms, 1m", &from},
       {"--to", "TIME", "Only samples before this time", &to},
       {"--focus", "PATTERN",
        "Only stacks with this function, file or package; * stands for anything",
        &filter.stacks.focus},
       {"--hide", "PATTERN", "Give these frames' time to their callers", &filter.stacks.hide},
       {"--fold-libraries", "", "Give the time of libraries to your code that called them",
        &filter.stacks.fold_libraries},
       {"--show-plumbing", "", "Show the interpreter's own frames in a --native recording",
        &filter.stacks.show_plumbing}});
}

TimeRange FilterOptions::range() const {
  TimeRange times;
  if (from) times.from_ns = parse_duration(*from);
  if (to) times.to_ns = parse_duration(*to);
  if (to && *times.to_ns <= times.from_ns.value_or(0))
    throw Error(fmt::format("--to {} must be later than --from {}.", *to, from.value_or("0")));
  return times;
}

void OutputOptions::add_to(std::vector<Option>& options) {
  options.insert(options.end(),
                 {{"-n,--limit", "ROWS", "How many rows of text to show; 0 is all", &rows},
                  {"--sort", "COLUMN", "The order of the text: self or total", &sort},
                  {"--json", "", "Print everything as JSON", &json},
                  {"-o,--output", "FILE", "Where to write (default: standard output)", &path}});
}

Listing OutputOptions::listing(Listing defaults) const {
  if (rows) defaults.rows = parse_limit("--limit", *rows);
  if (sort && sort != "self" && sort != "total")
    throw Error(fmt::format("cannot sort by '{}'. Choose self or total.", *sort));
  if (sort) defaults.by_total = sort == "total";
  return defaults;
}

Terminal OutputOptions::terminal() const {
  return path == "-" ? Terminal::of(STDOUT_FILENO) : Terminal();
}

void OutputOptions::check_against(std::span<const std::string> inputs) const {
  for (const std::string& input : inputs) {
    std::error_code ignored;
    if (path != "-" && std::filesystem::equivalent(input, path, ignored))
      throw Error(
          fmt::format("-o {} would replace that profile with text. Choose another name.", path));
  }
  refuse_to_destroy(path, kLossyOutput, {}, {});
}

LoadedProfile::LoadedProfile(const std::vector<std::string>& paths, const FilterOptions& options,
                             bool needs_stacks)
    : tally_(options.range()) {
  WaitAnalysis waits(profile_, tally_.range(), {&tally_});
  read_profiles(paths, profile_, waits, parse_mode(options.mode), Timing::Exact, true);
  for (const std::string& warning : profile_.warnings) print_warning(warning);
  Filter filter = options.filter;
  if (profile_.call_graph && (needs_stacks || !filter.stacks.is_empty())) {
    estimate_samples(profile_, tally_);
    filter.stacks.hide.emplace_back(kEstimatedMarker);  // every report says so in words
  }
  selection_.emplace(profile_, tally_, filter, unit_of(profile_.info));
  selection_->findings = waits.conclude(profile_, filter);
}

void check_patterns(const StackFilter& filter, const std::vector<const Selection*>& selections) {
  const auto is_found = [&](const std::string& pattern) {
    return std::ranges::any_of(selections, [&](const Selection* selection) {
      return matches_any(pattern, selection->profile.stacks);
    });
  };
  const auto complaint = [&](std::string_view option, const std::string& pattern) {
    const std::string wider = "*" + pattern + "*";
    return fmt::format("{} '{}' fits no function, file or package. {}", option, pattern,
                       is_found(wider) ? fmt::format("For part of a name, write '{}'.", wider)
                                       : "'report -n 0' lists the functions.");
  };
  for (const std::string& pattern : filter.focus) {
    if (!is_found(pattern)) throw Error(complaint("--focus", pattern));
  }
  for (const std::string& pattern : filter.hide) {
    if (!is_found(pattern)) print_warning(complaint("--hide", pattern));
  }
}

void check_source_folders(const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
      throw Error(fmt::format("--source-dir {} is not a folder.", folder));
  }
}

std::optional<double> parse_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number) || number < 0)
    return std::nullopt;
  return number;
}

double parse_percentage(std::string_view option, std::string_view text) {
  const auto number =
      parse_number(trim(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))));
  if (!number)
    throw Error(fmt::format("{} takes a percentage such as 2% or 0.5%, not '{}'.", option, text));
  return *number / 100;
}

size_t parse_limit(std::string_view option, std::string_view text) {
  const auto limit = parse_integer<size_t>(text);
  if (!limit)
    throw Error(fmt::format("{} takes a whole number, or 0 for all, not '{}'.", option, text));
  return *limit == 0 ? SIZE_MAX : *limit;
}

}  // namespace truestack
