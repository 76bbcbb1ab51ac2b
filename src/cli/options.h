#pragma once

// The options that several commands have.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/files/loading.h"
#include "app/formats.h"
#include "app/recording/sampling.h"
#include "cli/command.h"
#include "present/text/report_text.h"

namespace truestack {

Option keep_root_option(bool& keeps_root);
Option format_option(std::string& name);
Option no_source_option(WriteOptions& write);

// All but --mode, which means something else to each command.
void add_sampling_options(Command& command, SamplingOptions& chosen,
                          std::string_view default_rates = kDefaultRate);

// `verb` is the command's name. Throws Error unless there is one target.
void check_target(const SamplingOptions& chosen, std::string_view verb);

void add_filter_options(Command& command, FilterOptions& chosen);

// The options that choose the same again.
std::vector<std::string> as_arguments(const FilterOptions& chosen);

// The options that say where a report goes and how long it is.
struct OutputOptions {
  std::string path = "-";
  bool json = false;
  std::optional<std::string> rows;
  std::optional<std::string> sort;

  void add_to(std::vector<Option>& options);
  Listing listing(Listing defaults) const;
  Terminal terminal() const;

  // Throws Error if the report would replace one of the profiles that it is about.
  void check_against(std::span<const std::string> inputs) const;
};

// Throws Error for a --source-dir that is no folder.
void check_source_folders(const std::vector<std::string>& folders);

// "2%" or "2", as a fraction. Throws Error, which names `option`.
double parse_percentage(std::string_view option, std::string_view text);

// A number that is not negative, with a decimal point or nothing.
std::optional<double> parse_number(std::string_view text);

// Throws Error, which names `option`. 0 means no limit.
size_t parse_limit(std::string_view option, std::string_view text);

}  // namespace truestack
