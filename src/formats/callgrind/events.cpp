#include "formats/callgrind/events.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "formats/common/units.h"
#include "formats/io/limits.h"
#include "formats/io/lines.h"

namespace truestack::callgrind {

uint64_t parse_number(std::string_view word) {
  const bool is_hex = word.starts_with("0x");
  const auto number = parse_integer<uint64_t>(word.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  expect(number.has_value());
  return *number;
}

double parse_cost(std::string_view word) {
  if (word.empty()) return 0;
  if (word.find('.') != std::string_view::npos) {
    const auto cost = parse_decimal(word);
    expect(cost.has_value());
    return *cost;
  }
  // Xdebug and others write negative costs for memory that was freed.
  if (word.starts_with('-')) return -static_cast<double>(parse_number(word.substr(1)));
  return static_cast<double>(parse_number(word));
}

void Events::declare(std::string_view names, const std::string& input_name) {
  columns_.clear();
  do {
    const std::string_view name = take_word(names);
    const auto event = static_cast<size_t>(std::ranges::find(names_, name) - names_.begin());
    if (columns_.empty() && event != 0) {
      throw Error(fmt::format("{} has parts with different events, {} and {}. Open them apart.",
                              input_name, names_[0], name));
    }
    if (event == kMostMeasures || std::ranges::count(columns_, event) != 0) return;
    if (event == names_.size()) names_.emplace_back(name);
    if (name == wanted_name_) named_ = event;
    columns_.push_back(event);
  } while (!trim(names).empty());
}

void Events::declare_unit(std::string_view event_and_unit) {
  const std::string_view event = take_word(event_and_unit);
  if (units_.size() < kMostMeasures) units_[std::string(event)] = trim(event_and_unit);
}

void Events::forget_needless() {
  for (size_t event = 0; event < names_.size(); ++event) {
    if (!is_needed(event)) records_.forget(event);
  }
}

void Events::stay_within_limit() {
  if (!wants_all_ || records_.size() * names_.size() <= kTableLimit.most) return;
  wants_all_ = false;
  is_too_large_ = true;
  forget_needless();
}

void Events::add_costs(uint32_t row, std::string_view costs) {
  stay_within_limit();
  for (const size_t event : columns_) {
    // Only the first event has the same column in every part.
    if (!is_needed(event) && !named_ && shown() == 0) return;
    const std::string_view word = take_word(costs);
    const double cost = is_needed(event) ? parse_cost(word) : 0;
    if (cost == 0) continue;
    records_.add_cost(row, event, cost);
    if (first_with_cost_ && *first_with_cost_ <= event) continue;
    first_with_cost_ = event;
    forget_needless();
  }
}

void Events::state_totals(const Symbol& function, std::string_view totals) {
  stay_within_limit();
  for (const size_t event : columns_) {
    const std::string_view word = take_word(totals);
    if (!word.empty() && is_needed(event)) records_.state_total(function, event, parse_cost(word));
  }
}

void Events::conclude(Profile& profile, bool calls_are_counted, const std::string& input_name) {
  stay_within_limit();
  Info& info = profile.info;
  const Measure stated = info.measure();
  info.measures.clear();
  info.shown = static_cast<MeasureId>(shown());
  for (size_t event = 0; event < names_.size(); ++event) {
    const std::string name = names_[event].empty() ? "cost" : names_[event];
    const auto unit = units_.find(name);
    Measure measure = unit == units_.end() ? Measure{.unit = Unit(name), .mode = stated.mode}
                                           : measure_of(name, unit->second, name_of(stated.mode));
    if (names_.size() > 1 && measure.mode_name() != name) measure.name = Unit(name).name();
    measure.period_ns = stated.period_ns;
    measure.is_left_out = is_too_large_ && event != shown();
    const MeasureId id = info.add(std::move(measure));
    if (id != info.shown && !wants_all_ && event != named_) continue;
    CallGraph graph = records_.build(event, profile.stacks, calls_are_counted, input_name);
    (id == info.shown ? profile.call_graph.emplace() : profile.other_graphs[id]) = std::move(graph);
  }
  if (is_too_large_ && names_.size() > 1) {
    profile.warnings.emplace_back(
        "{} is too large to keep all its events, so only {} was read. {} selects another.",
        input_name, names_[shown()], setting("mode"));
  }
}

}  // namespace truestack::callgrind
