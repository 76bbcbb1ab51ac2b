#pragma once

// An entry is a function of the user's that a framework calls to do one job.
//
// A framework is a library that is in charge: no code of the user's called it, or it is on its way
// to a handler. The entry of a stack is the outermost function that one called, apart from those
// that only pass the job on. Whether a function does that is judged from all its stacks.

#include <map>
#include <set>
#include <vector>

#include "analysis/overview/conventions.h"
#include "analysis/selection/tally.h"
#include "analysis/waits/places.h"

namespace truestack {

// The search for tests counts as an entry, although it is no function of the user's.
constexpr FunctionId kCollection{UINT32_MAX};
constexpr std::string_view kCollectionName = "[collection]";

class EntryFinder {
 public:
  // It answers for the stacks of `rows`, from which no frames may have been taken.
  EntryFinder(const Profile& profile, const PlaceFinder& places,
              const std::vector<Tally::Row>& rows);

  // None if it is in no entry.
  FunctionId entry_of(StackId stack) const { return nodes_[index_of(stack)].entry; }
  bool has_entries() const { return has_entries_; }
  bool has_tests() const { return has_tests_; }

  // Up to the innermost frame of the user's; None if it has none.
  StackId own_part_of(StackId stack) const { return nodes_[index_of(stack)].own; }

  // Whether a library has a request, task or test in hand.
  bool has_job(StackId stack) const { return nodes_[index_of(stack)].has_job; }

  // Whether that line of the user's only starts a framework, or hands a job to the next layer.
  bool passes_on(const Frame& frame) const {
    return passing_lines_.contains({frame.function, frame.line});
  }

 private:
  // What the library frames since the last one of the user's have done.
  struct Stretch {
    bool exists = false;
    bool is_fresh = false;  // it began in a loop's callback or a forked worker
    bool is_installed = false;
    bool dispatches = false;
    bool runs_tests = false;
    bool ends_in_layer = false;
  };
  enum class Control : uint8_t { Library, Passing, Own };
  struct Node {
    double total = 0;
    bool is_used = false;
    StackId own{};
    FunctionId first_callee{};  // of those that could be entries
    bool has_several_callees = false;
    bool has_job = false;
    bool leads_to_job = false;
    Stretch stretch;
    Control control{};
    FunctionId entry{};
  };
  using Line = std::pair<FunctionId, int32_t>;

  const Conventions& conventions(StackId stack);
  Node& caller_of(StackId stack) { return nodes_[index_of(stacks_[stack].caller)]; }
  Line line_of(StackId stack) const;
  void survey(StackId stack);
  std::map<FunctionId, double> judge_by_callers();
  void find_passers();
  bool is_called_by_variable(StackId callee) const;
  void note_dispatch(StackId own);
  void decide(StackId stack);

  const Stacks& stacks_;
  const PlaceFinder& places_;
  std::map<std::pair<StringId, int32_t>, std::string_view> source_;
  std::vector<std::optional<Conventions>> conventions_;  // by function
  std::vector<Node> nodes_;                              // by stack
  std::set<FunctionId> handlers_;  // tests, and those that are one of several at some call
  std::set<FunctionId> passers_;
  std::set<Line> passing_lines_;
  bool has_entries_ = false;
  bool has_tests_ = false;
};

}  // namespace truestack
