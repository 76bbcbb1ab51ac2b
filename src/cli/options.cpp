#include "cli/options.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <filesystem>

#include "app/files/destination.h"
#include "base/text_fields.h"

namespace truestack {

Option keep_root_option(bool& keeps_root) {
  return {"--keep-root", "", "Under sudo, run the command as root and not as you", &keeps_root};
}

Option format_option(std::string& name) {
  return {"-f,--format", "FORMAT", "The format, where the extension doesn't tell", &name};
}

Option no_source_option(WriteOptions& write) {
  return {"--no-source", "", "Save no source code, in a recording or a page",
          &write.page.omits_source};
}

void add_sampling_options(Command& command, SamplingOptions& chosen,
                          std::string_view default_rates) {
  command.launched = &chosen.command;
  command.options.insert(
      command.options.begin(),
      {{"-p,--pid", "PID", "Sample a running process", &chosen.pid},
       {"-r,--rate", "RATE", fmt::format("Ticks a second: 100, 10khz (default: {})", default_rates),
        &chosen.rate},
       {"-d,--duration", "TIME", "End the recording, not the program, after 4, 500ms, 2m",
        &chosen.duration},
       {"--engine", "ENGINE", "auto (bpf if allowed, else timer, or peek for -p), or pause",
        &chosen.engine},
       {"--memory", "", "Also record which lines allocate and hold memory", &chosen.memory},
       {"--memory-gap", "SIZE",
        fmt::format("Mean bytes between memory samples; 1 takes all (default: {})",
                    kDefaultMemoryGap),
        &chosen.memory_gap},
       {"--native", "", "Also record C, C++, Rust, JIT and, with bpf, kernel frames",
        &chosen.native},
       {"--debuginfod", "", "Download debug files for --native from DEBUGINFOD_URLS",
        &chosen.debuginfod},
       {"--opcodes", "", "Also record the instruction being run, and its columns", &chosen.opcodes},
       {"--tasks", "", "Also record what waits in asyncio, Trio and greenlets", &chosen.tasks},
       keep_root_option(chosen.keeps_root)});
}

void check_target(const SamplingOptions& chosen, std::string_view verb) {
  if (chosen.pid.has_value() != !chosen.command.empty()) return;
  throw Error(
      "give either a command, as in 'truestack {} -- python app.py', or a process, as in "
      "'truestack {} -p PID'.",
      verb, verb);
}

void add_filter_options(Command& command, FilterOptions& chosen) {
  auto& [mode, from, to, filter, with_memory_use] = chosen;
  command.options.insert(
      command.options.end(),
      {{"--mode", "MODE",
        "wall, cpu, gil, gil-wait, exception, tasks, peak, held, allocated, growth, or a column",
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
       {"--show-plumbing", "", "Show importlib's frames, and the interpreter's own of --native",
        &filter.stacks.show_plumbing}});
}

std::vector<std::string> as_arguments(const FilterOptions& chosen) {
  std::vector<std::string> words;
  const auto add = [&](const char* option, const std::vector<std::string>& values) {
    for (const std::string& value : values) words.insert(words.end(), {option, value});
  };
  const auto& [mode, from, to, filter, with_memory_use] = chosen;
  if (!mode.empty()) add("--mode", {mode});
  if (from) add("--from", {*from});
  if (to) add("--to", {*to});
  add("--thread", filter.threads);
  add("--process", filter.processes);
  add("--focus", filter.stacks.focus);
  add("--hide", filter.stacks.hide);
  if (filter.stacks.fold_libraries) words.emplace_back("--fold-libraries");
  return words;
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
    throw Error("cannot sort by '{}'. Choose self or total.", *sort);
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
      throw Error("-o {} would replace that profile with text. Choose another name.", path);
  }
  check_derived_output(path);
}

void check_source_folders(const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
      throw Error("--source-dir {} is not a folder.", folder);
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
  if (!number) throw Error("{} takes a percentage such as 2% or 0.5%, not '{}'.", option, text);
  return *number / 100;
}

size_t parse_limit(std::string_view option, std::string_view text) {
  const auto limit = parse_integer<size_t>(text);
  if (!limit) throw Error("{} takes a whole number, or 0 for all, not '{}'.", option, text);
  return *limit == 0 ? SIZE_MAX : *limit;
}

}  // namespace truestack
