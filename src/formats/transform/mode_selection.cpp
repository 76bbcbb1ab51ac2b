#include "formats/transform/mode_selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/code/markers.h"
#include "base/error.h"
#include "base/quantity.h"
#include "formats/transform/heap_weigher.h"

namespace truestack {

ModeSelection::ModeSelection(ModeChoice choice, std::string input_name, Profile& profile,
                             Sink& next)
    : ForwardingSink({&next}),
      choice_(std::move(choice)),
      mode_(find_mode(choice_.name)),
      input_name_(std::move(input_name)),
      profile_(profile) {}

// Nothing if tasks are wanted and have not come up yet.
std::optional<MeasureId> ModeSelection::find_measure() const {
  const Measure& own = offered_[index_of(default_)];
  if (choice_.name.empty() || choice_.name == own.mode_name()) return default_;
  std::vector<std::string_view> columns;
  for (size_t i = 0; i < offered_.size(); ++i) {
    if (offered_[i].is_left_out) continue;
    if (offered_[i].mode_name() == choice_.name) return static_cast<MeasureId>(i);
    if (mode_ && is_of_memory(*mode_) && offered_[i].name == heap_type_of(*mode_))
      return static_cast<MeasureId>(i);
    if (!find_mode(offered_[i].mode_name())) columns.push_back(offered_[i].mode_name());
  }
  if (mode_ && own.is_memory()) {
    throw Error("{} holds only the mode {}. {}, or open the recording that it was made from.",
                input_name_, own.mode_name(), leave_out("mode"));
  }
  if (mode_ && is_of_memory(*mode_)) refuse_memory_mode();
  if (mode_ == Mode::Tasks && !own.is_task_time()) return std::nullopt;
  if (mode_ || choice_.name == own.unit.name()) return default_;
  if (columns.empty()) parse_mode(choice_.name);
  throw Error(fmt::format("'{}' is not a mode of {}. It has {}.", choice_.name, input_name_,
                          fmt::join(columns, ", ")));
}

void ModeSelection::refuse_memory_mode() const {
  const Remedy chosen = setting("mode", choice_.name);
  if (heap_modes_.empty()) {
    throw Error(
        "{} doesn't hold the allocations that {} weighs. Record them with 'truestack record "
        "--memory'.",
        input_name_, chosen);
  }
  throw Error(
      "{} holds the pages that were touched, but not the allocations that {} weighs. Use {}, or "
      "launch the program with 'truestack record --memory'.",
      input_name_, chosen, setting("mode", "growth"));
}

void ModeSelection::show(MeasureId measure) {
  has_chosen_ = true;
  Info& info = profile_.info;
  if (profile_.call_graph && measure != info.shown)
    profile_.call_graph = std::move(profile_.other_graphs[measure]);
  info.shown = measure;
  if (is_of_a_moment(info.mode()) && !passes_heap_ && !choice_.range.is_everything()) {
    throw Error("{} holds only one moment. Give {} and {} together with {}, to the recording.",
                input_name_, setting("from"), setting("to"), setting("mode"));
  }
  if (mode_ ? is_of_memory(*mode_) && mode_ != info.mode() : !choice_.name.empty())
    profile_.column = choice_.name;
  if (!mode_ || mode_ == info.mode() || choice_.name == info.measure().mode_name()) return;
  bit_ = required_bit(*mode_);
  if (bit_) {
    info.measure().mode = *mode_;
    info.measure().name.clear();
  }
}

void ModeSelection::offer_heap() {
  Info& info = profile_.info;
  if (!info.heap || info.heap->is_left_out) return;
  if (sink_weighs_heap_ && mode_ && info.heap->has(*mode_)) {
    opens_in_ = std::exchange(mode_, std::nullopt);
    choice_.name.clear();
  }
  const bool is_a_copy = sink_weighs_heap_ || (choice_.with_heap && choice_.wants_columns());
  if (const auto own = opening_mode(info); own && choice_.name.empty() && !is_a_copy) {
    mode_ = own;
    choice_.name = name_of(*own);
  }
  passes_heap_ = choice_.with_heap;
  info.heap->is_left_out = !choice_.with_heap;
  for (const Mode mode : kMemoryModes) {
    if (!info.heap->has(mode)) continue;
    heap_modes_.push_back(mode);
    if (mode != mode_ && (!choice_.wants_columns() || is_a_copy)) continue;
    info.add_memory_measure(mode);
    passes_heap_ = true;
  }
}

void ModeSelection::note_new_measures() {
  Info& info = profile_.info;
  if (offered_.empty()) {
    default_ = info.shown;
    offer_heap();
  }
  offered_.insert(offered_.end(), info.measures.begin() + std::ssize(offered_),
                  info.measures.end());
  if (!has_chosen_) {
    const std::optional<MeasureId> measure = find_measure();
    if (!measure) return;
    show(*measure);
  }
  // Sinks know of one measure of tasks at most.
  bool wants_tasks = choice_.with_tasks && !info.measure().is_task_time() &&
                     (choice_.name.empty() || mode_ == Mode::Wall);
  for (Measure& measure : info.measures) {
    if (&measure == &info.measure()) continue;
    const bool is_wanted =
        measure.is_task_time() ? std::exchange(wants_tasks, false) : choice_.wants_columns();
    measure.is_left_out = measure.is_left_out || !is_wanted;
  }
  std::erase_if(profile_.other_graphs,
                [&](const auto& graph) { return !info.is_further_column(graph.first); });
}

void ModeSelection::add_sample(const Sample& sample) {
  const Info& info = profile_.info;
  if (offered_.size() < info.measures.size()) note_new_measures();
  const bool is_task_time = offered_[index_of(sample.measure)].is_task_time();
  if (!is_task_time) known_states_ |= sample.state.known;
  if (info[sample.measure].is_left_out) {
    has_left_out_tasks_ = has_left_out_tasks_ || is_task_time;
  } else if (!has_chosen_ || (bit_ && (is_task_time || !sample.state.knows(*bit_)))) {
    // CPU time without a stack is in no other mode, and no reader expects it there.
    if (!is_unexplained(profile_.stacks, sample.stack)) unknown_ += sample.count;
  } else {
    known_ += sample.count;
    if (!bit_ || sample.state.is(*bit_)) ForwardingSink::add_sample(sample);
  }
}

// A recording's measures are settled before its first event of any kind.
void ModeSelection::choose_early() {
  if (offered_.empty() && profile_.info.heap) note_new_measures();
}

void ModeSelection::add_memory(const MemoryReading& reading) {
  choose_early();
  ForwardingSink::add_memory(reading);
}

void ModeSelection::add_loss(const Loss& loss) {
  choose_early();
  if (!profile_.info.measure().is_memory()) ForwardingSink::add_loss(loss);
}

void ModeSelection::add_heap(const HeapChange& change) {
  choose_early();
  if (passes_heap_) ForwardingSink::add_heap(change);
}

void ModeSelection::list_modes() {
  std::vector<std::string>& modes =
      profile_.modes = {std::string(offered_[index_of(default_)].mode_name())};
  const auto add = [&](std::string_view name) {
    if (std::ranges::count(modes, name) == 0) modes.emplace_back(name);
  };
  for (const Mode mode : kModes) {
    const std::optional<StateBit> bit = required_bit(mode);
    if (bit && ThreadState{.known = known_states_}.knows(*bit)) add(name_of(mode));
  }
  for (const Measure& measure : offered_) {
    if (!measure.is_left_out && (!measure.is_memory() || heap_modes_.empty()))
      add(measure.mode_name());
  }
  for (const Mode mode : heap_modes_) add(name_of(mode));
}

void ModeSelection::warn_of_left_out() {
  if (has_left_out_tasks_ && (choice_.name.empty() || mode_ == Mode::Wall)) {
    profile_.warnings.emplace_back("the tasks in {} were left out. {} selects them.", input_name_,
                                   setting("mode", "tasks"));
  }
  if (!choice_.name.empty() || choice_.with_columns) return;
  std::vector<std::string_view> others;
  for (const Measure& measure : offered_) {
    if (!measure.is_left_out && !measure.is_task_time() &&
        &measure != &offered_[index_of(default_)])
      others.push_back(measure.mode_name());
  }
  if (others.empty()) return;
  profile_.warnings.emplace_back("only {} was read from {}, which also has {}. {} selects another.",
                                 profile_.info.measure().mode_name(), input_name_,
                                 fmt::format("{}", fmt::join(others, ", ")),
                                 setting("mode", std::string(others[0])));
}

void ModeSelection::conclude() {
  note_new_measures();
  // Only now, because a reader sets it again with each update of the info.
  if (opens_in_ || (sink_weighs_heap_ && !choice_.name.empty())) profile_.info.opens_in = opens_in_;
  list_modes();
  warn_of_left_out();
  if (has_chosen_ && !bit_) return;
  const Remedy chosen = setting("mode", choice_.name);
  if (profile_.call_graph || (known_ == 0 && unknown_ > 0)) {
    throw Error(
        "{} doesn't hold the state that {} selects. {}, or record again with 'truestack record{}'.",
        input_name_, chosen, leave_out("mode"), has_chosen_ ? "" : " --tasks");
  }
  const Mode recorded = offered_[index_of(default_)].mode;
  if (!has_chosen_) profile_.info.record_in(Mode::Tasks);  // it has no samples at all
  if (unknown_ > 0) {
    profile_.warnings.emplace_back(
        "{} has {} without the state that {} selects, which were left out.", input_name_,
        format_count(unknown_, "sample", "samples"), chosen);
  }
  if (recorded != Mode::Wall) {
    profile_.warnings.emplace_back(
        "{} holds only the samples of mode {}, so {} selects among those.", input_name_,
        name_of(recorded), chosen);
  }
}

}  // namespace truestack
