#pragma once

// The HTML page: one file that holds the viewer and a profile.

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "analysis/diff/comparison.h"
#include "analysis/selection/selection.h"
#include "os/io/output_file.h"

namespace truestack {

struct PageOptions {
  std::string title;  // for a profile that doesn't say what was run
  bool omits_source = false;
  std::vector<std::string> source_folders;
  Filter filter;  // what it leaves out is not in the page at all
  TimeRange range;
  std::function<void(size_t files)> on_source;  // called if the page takes any
};

std::unique_ptr<Sink> make_page_writer(Profile& profile, OutputFile& output,
                                       PageOptions options = {});

// `names` are those of the two inputs. `verdicts` say how a gate went. `filter` is the one that
// both sides went through.
void write_comparison_page(const Comparison& comparison, const std::array<std::string, 2>& names,
                           const Filter& filter, const std::vector<std::string>& verdicts,
                           OutputFile& output);

}  // namespace truestack
