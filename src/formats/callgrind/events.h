#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/callgrind/records.h"
#include "model/profile.h"

namespace truestack::callgrind {

// The columns of cost lines. Each event is a measure, and the first that has any cost is shown.
// Since each has a graph of its own, the others are added up only if they are wanted.
class Events {
 public:
  Events(const ModeChoice& wanted, Records& records)
      : wanted_name_(wanted.name), wants_all_(wanted.wants_columns()), records_(records) {}

  // An `events:` line. Throws Error if it starts with another event than that of an earlier part.
  void declare(std::string_view names, const std::string& input_name);
  void declare_unit(std::string_view event_and_unit);

  void add_costs(uint32_t row, std::string_view costs);
  void state_totals(const Symbol& function, std::string_view totals);

  bool is_empty() const { return names_.empty(); }
  size_t shown() const { return first_with_cost_.value_or(0); }

  // Each measure gets the period and mode that the profile has.
  void conclude(Profile& profile, bool calls_are_counted, const std::string& input_name);

 private:
  bool is_needed(size_t event) const {
    return wants_all_ || event == named_ || event <= first_with_cost_.value_or(kMostMeasures);
  }
  void forget_needless();
  void stay_within_limit();

  std::string wanted_name_;
  bool wants_all_;
  Records& records_;
  std::vector<std::string> names_;
  std::map<std::string, std::string, std::less<>> units_;  // by name
  std::vector<size_t> columns_;                            // the event in each, in this part
  std::optional<size_t> named_;
  std::optional<size_t> first_with_cost_;
  bool is_too_large_ = false;
};

// Throws Malformed.
uint64_t parse_number(std::string_view word);
double parse_cost(std::string_view word);

}  // namespace truestack::callgrind
