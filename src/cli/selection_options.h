#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/selection/selection.h"
#include "cli/command.h"
#include "present/text/report_text.h"

namespace truestack {

// The options that choose part of a profile, for every command that analyses one.
struct FilterOptions {
  std::string mode = "wall";
  std::optional<std::string> from;
  std::optional<std::string> to;
  Filter filter;

  void add_to(std::vector<Option>& options);
  TimeRange range() const;
};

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

// Files read, merged and filtered. It prints the warnings of its readers.
class LoadedProfile {
 public:
  // With `needs_stacks`, or a filter that does, stacks are estimated for a call graph.
  LoadedProfile(const std::vector<std::string>& paths, const FilterOptions& options,
                bool needs_stacks);
  LoadedProfile(const LoadedProfile&) = delete;
  LoadedProfile& operator=(const LoadedProfile&) = delete;

  const Selection& selection() const { return *selection_; }

 private:
  Profile profile_;
  Tally tally_;
  std::optional<Selection> selection_;
};

// Throws Error for a --focus that fits nothing in any of the selections, and warns for a --hide.
void check_patterns(const StackFilter& filter, const std::vector<const Selection*>& selections);

// Throws Error for a --source-dir that is no folder.
void check_source_folders(const std::vector<std::string>& folders);

// "2%" or "2", as a fraction. Throws Error, which names `option`.
double parse_percentage(std::string_view option, std::string_view text);

// A number that is not negative, with a decimal point or nothing.
std::optional<double> parse_number(std::string_view text);

// Throws Error, which names `option`. 0 means no limit.
size_t parse_limit(std::string_view option, std::string_view text);

}  // namespace truestack
