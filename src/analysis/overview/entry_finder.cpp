#include "analysis/overview/entry_finder.h"

#include <algorithm>
#include <cctype>

#include "model/function_names.h"

namespace truestack {
namespace {

// Of a function's time, for the one call that it is there to make.
constexpr double kPassedOnShare = 0.8;

bool mentions(std::string_view line, std::string_view name) {
  const auto is_letter = [&](size_t at) {
    return at < line.size() &&
           (std::isalnum(static_cast<unsigned char>(line[at])) != 0 || line[at] == '_');
  };
  for (size_t at = line.find(name); at != std::string_view::npos; at = line.find(name, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + name.size())) return true;
  }
  return false;
}

}  // namespace

EntryFinder::EntryFinder(const Profile& profile, const PlaceFinder& places,
                         const std::vector<Tally::Row>& rows)
    : stacks_(profile.stacks),
      places_(places),
      conventions_(stacks_.function_count()),
      nodes_(stacks_.stack_count()) {
  for (const SourceLine& line : profile.source) source_[{line.file, line.line}] = line.text;
  for (const Tally::Row& row : rows) {
    nodes_[index_of(row.stack)].total += row.weight;
    nodes_[index_of(row.stack)].is_used = true;
  }
  for (auto i = static_cast<uint32_t>(nodes_.size()); i-- > 1;) {
    if (!nodes_[i].is_used) continue;
    caller_of(StackId{i}).total += nodes_[i].total;
    caller_of(StackId{i}).is_used = true;
  }
  for (uint32_t i = 1; i < nodes_.size(); ++i) {
    if (nodes_[i].is_used) survey(StackId{i});
  }
  find_passers();
  for (uint32_t i = 1; i < nodes_.size(); ++i) {
    if (nodes_[i].is_used) decide(StackId{i});
  }
}

const Conventions& EntryFinder::conventions(StackId stack) {
  const FunctionId function = stacks_.innermost_function(stack);
  std::optional<Conventions>& known = conventions_[index_of(function)];
  if (!known) known = conventions_of(stacks_, places_.own(), function);
  return *known;
}

EntryFinder::Line EntryFinder::line_of(StackId stack) const {
  const Frame& frame = stacks_[stacks_[stack].frame];
  return {frame.function, frame.line};
}

void EntryFinder::survey(StackId stack) {
  Node& node = nodes_[index_of(stack)];
  Node& caller = caller_of(stack);
  const FunctionId function = stacks_.innermost_function(stack);
  const Conventions& is = conventions(stack);
  node.has_job = caller.has_job || is.has_job;
  if (places_.own().is_own(function)) {
    node.own = stack;
    if (!is.can_be_entry) return;
    if (caller.first_callee == FunctionId::None) caller.first_callee = function;
    caller.has_several_callees = caller.has_several_callees || caller.first_callee != function;
    return;
  }
  node.own = caller.own;
  Stretch& stretch = node.stretch = caller.stretch;
  if (places_.starts_afresh(function)) {
    stretch = {.exists = true, .is_fresh = true};
    node.has_job = false;
  } else if (stacks_[function].kind == FrameKind::Python) {
    stretch.exists = true;
    stretch.is_installed = stretch.is_installed || is.is_installed;
    stretch.dispatches = stretch.dispatches || is.dispatches;
    stretch.runs_tests = stretch.runs_tests || is.runs_tests;
    stretch.ends_in_layer = is.is_layer;
  }
}

// As in `handler(request)`: the line doesn't name what it calls. Without source, only a line that
// calls several functions shows that.
bool EntryFinder::is_called_by_variable(StackId callee) const {
  const StackId caller = stacks_[callee].caller;
  const StackId own = nodes_[index_of(caller)].own;
  const Frame& site = stacks_[stacks_[own].frame];
  const auto text = source_.find({stacks_.file_of(site), site.line});
  if (text == source_.end()) return own == caller && nodes_[index_of(own)].has_several_callees;
  for (StackId at = callee; at != own; at = stacks_[at].caller) {
    const std::string_view name = bare_name(stacks_[stacks_[stacks_.innermost_function(at)].name]);
    // An operator or a loop calls such a method without naming it.
    const bool is_implicit =
        stacks_[at].caller == own && name.starts_with("__") && name != "__call__";
    if (is_implicit || mentions(text->second, name)) return false;
  }
  return text->second.find('(') != std::string_view::npos;
}

// A job is dispatched inside this frame of the user's, so it and those outside it only lead there.
void EntryFinder::note_dispatch(StackId own) {
  for (; own != StackId::None; own = caller_of(own).own) {
    if (std::exchange(nodes_[index_of(own)].leads_to_job, true)) return;
    const FunctionId function = stacks_.innermost_function(own);
    if (!handlers_.contains(function)) passers_.insert(function);
  }
}

// What a function's name and its callers settle. Returns the total of each of the user's.
std::map<FunctionId, double> EntryFinder::judge_by_callers() {
  std::map<FunctionId, double> totals;
  for (uint32_t i = 1; i < nodes_.size(); ++i) {
    const StackId stack{i};
    if (nodes_[i].own != stack) continue;
    const Node& caller = caller_of(stack);
    const FunctionId function = stacks_.innermost_function(stack);
    const Conventions& is = conventions(stack);
    totals[function] += nodes_[i].total;
    if (is.is_wrapper || caller.stretch.ends_in_layer) passers_.insert(function);
    if (is.can_be_entry && caller.stretch.exists &&
        (is.is_test || caller.stretch.runs_tests || caller.has_several_callees))
      handlers_.insert(function);
  }
  return totals;
}

void EntryFinder::find_passers() {
  std::map<FunctionId, double> totals = judge_by_callers();
  std::map<Line, double> by_variable;
  for (uint32_t i = 1; i < nodes_.size(); ++i) {
    const StackId stack{i};
    const Node& caller = caller_of(stack);
    if (!nodes_[i].is_used || caller.own == StackId::None) continue;
    const Conventions& is = conventions(stack);
    if (is.calls_next) note_dispatch(caller.own);
    if (is.calls_next || is.serves) passing_lines_.insert(line_of(caller.own));
    if (nodes_[i].own != stack || !(is.can_be_entry || is.is_wrapper)) continue;
    const bool is_direct = !caller.stretch.is_installed;
    if (caller.stretch.dispatches ||
        (!is_direct && caller.has_several_callees && is_called_by_variable(stack))) {
      note_dispatch(caller.own);
    } else if (is_direct && !caller.stretch.is_fresh && is_called_by_variable(stack)) {
      by_variable[line_of(caller.own)] += nodes_[i].total;
    }
  }
  for (const auto& [line, weight] : by_variable) {
    const FunctionId function = line.first;
    // A decorator's function stands among the handlers that it doesn't wrap.
    const bool may_wrap =
        !handlers_.contains(function) || is_closure(stacks_[stacks_[function].name]);
    if (may_wrap && weight >= kPassedOnShare * totals[function]) passers_.insert(function);
  }
}

void EntryFinder::decide(StackId stack) {
  Node& node = nodes_[index_of(stack)];
  const Node& caller = caller_of(stack);
  const Conventions& is = conventions(stack);
  node.control = caller.control;
  node.entry = caller.entry;
  if (node.entry != FunctionId::None) return;
  if (is.collects) {
    node.entry = kCollection;
    has_entries_ = has_tests_ = true;
  }
  if (node.own != stack) return;

  const Stretch& stretch = caller.stretch;
  const bool is_by_framework =
      stretch.dispatches || (stretch.exists && is.is_test && caller.own == StackId::None) ||
      (stretch.is_installed && (stretch.is_fresh || caller.control != Control::Own));
  const bool is_handed_on =
      caller.control == Control::Passing && !stretch.is_fresh &&
      (source_.empty() ? is_named_as_wrapper(stacks_[stacks_[line_of(caller.own).first].name]) ||
                             is_called_by_variable(stack)
                       : is_called_by_variable(stack));
  const FunctionId function = stacks_.innermost_function(stack);
  node.control = Control::Own;
  if (!is_by_framework && !is_handed_on) return;
  if (passers_.contains(function)) {
    node.control = Control::Passing;
  } else if (is.can_be_entry) {
    node.entry = function;
    has_entries_ = true;
    has_tests_ = has_tests_ || stretch.runs_tests;
  } else {
    return;
  }
  for (StackId own = caller.own; own != StackId::None; own = caller_of(own).own) {
    if (!passing_lines_.insert(line_of(own)).second) break;
  }
}

}  // namespace truestack
