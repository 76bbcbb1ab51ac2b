#pragma once

// Finds the text that a process ran under a file's name.

#include <functional>
#include <optional>
#include <vector>

#include "source/excerpt.h"
#include "source/new_paths.h"
#include "source/text_cache.h"

namespace truestack {

// What is known of how a process came by its code.
struct Loader {
  Viewpoint view;
  // Relative names may be from the folder that it began in. Nothing if that is not known.
  std::optional<std::string> first_folder;
  int64_t began_unix_ns = 0;  // it loaded nothing before
  // In a run that we launched and that is not endless, a file that changes is likelier to be the
  // program's own work than a deploy. This is null otherwise.
  std::shared_ptr<const NewPaths> new_paths;
  // What the program gave `linecache` for a name, as notebooks and code generators do.
  std::function<std::optional<std::string>(const std::string&)> generated;
};

// Of a process that has been running unwatched. Nothing once it has exited.
std::optional<Loader> loader_of(pid_t pid);

struct FoundSource {
  std::shared_ptr<const SourceText> text;
  bool may_differ = false;        // the file was changed after the process may have loaded it
  bool needs_confirming = false;  // the name alone doesn't say that this is the one
  bool is_named_as_source = false;
};

struct SourceName {
  std::string path;
  std::string library;  // that it was compiled into, if any
};

// All that the name may stand for.
std::vector<FoundSource> find_source(const Loader& loader, const SourceName& wanted,
                                     TextCache& cache);

// Null unless exactly one text fits the frame.
const FoundSource* choose_source(const std::vector<FoundSource>& found, const Stacks& stacks,
                                 const Frame& frame);

}  // namespace truestack
