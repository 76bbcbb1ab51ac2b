#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/overview/entry_finder.h"
#include "analysis/overview/import_totals.h"
#include "analysis/overview/own_lines.h"
#include "analysis/selection/selection.h"

namespace truestack {

// Where a selection's weight went, in terms of the user's own code. It suits any measure. All
// amounts are parts of `active.total`, and every list has its largest first.
class Overview {
 public:
  struct Entry {
    FunctionId function{};  // or kCollection
    Spent spent;
    double awaiting = 0;  // task time, which is no part of the total
    std::optional<OwnLine> hottest;
  };

  // What no line of the user's asked for.
  struct Outside {
    std::string package;  // empty for an event loop with nothing to run
    FunctionId marker{};  // in place of a package
    Spent spent;
  };

  explicit Overview(const Selection& selection);

  Selection active;  // without the waits that hold up none of the user's code
  PlaceFinder places;
  Spent spent;
  std::vector<Entry> entries;
  bool has_tests = false;
  // In a program without code of the user's, the innermost lines of packages.
  std::vector<OwnLine> lines;
  std::vector<Outside> outside;
  Imports imports;
  std::vector<LongWait> long_waits;  // those of entries first, and none of imports
  size_t long_waits_in_entries = 0;

  // Of the threads whose event loops ran the program: all their time, and that with nothing to run.
  double loop_time = 0;
  double idle_loop_time = 0;

 private:
  StackId own_place_of(const EntryFinder& finder, StackId stack, StackId whole) const;
  bool is_idle(const EntryFinder& finder, const Tally::Row& row, StackId whole) const;
  void time_loops(const EntryFinder& finder);
  void set_idle_waits_aside(const EntryFinder& finder);
  void sum_lines(const EntryFinder& finder);
  void sum_outside(const std::map<FunctionId, Spent>& by_function);
  void add_awaiting();
  void choose_long_waits(const EntryFinder& finder);
};

}  // namespace truestack
