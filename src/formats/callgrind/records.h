#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/numbering.h"
#include "model/profile.h"

namespace truestack::callgrind {

// A function as the file names it.
struct Symbol {
  StringId object{};
  StringId file{};
  StringId name{};
};

struct Place {
  Symbol function;
  StringId file{};  // differs from the function's in inlined code
  int32_t line = kUnknown;
};

// Adds up cost lines. They become a CallGraph only at the end, because a later line may tell where
// a function is defined.
class Records {
 public:
  void define(const Symbol& function);
  void state_total(const Symbol& function, size_t event, double total);

  // These give the row that the line's costs go to. `names_file` is false if the callee's file is
  // only the default one.
  uint32_t add_self(const Place& place) { return row_at(place, kSelf); }
  uint32_t add_call(const Place& place, const Symbol& callee, bool names_file, int32_t callee_line,
                    uint64_t count);
  void add_cost(uint32_t row, size_t event, double cost);

  void forget(size_t event) { events_.at(event) = {}; }

  // Whether a function is called that is defined nowhere.
  bool lacks_callees() const;

  size_t size() const { return std::max(functions_.size(), rows_.size()); }
  double total(size_t event) const { return events_.at(event).total; }

  CallGraph build(size_t event, Stacks& stacks, bool calls_are_counted,
                  const std::string& input_name);

 private:
  static constexpr uint32_t kSelf = UINT32_MAX;

  struct Known {
    Symbol symbol;
    int32_t line = kUnknown;
    bool is_defined = false;
    bool has_stated_file = false;
  };

  struct Row {
    uint32_t function;
    StringId file;
    int32_t line;
    uint32_t callee;  // or kSelf
    uint64_t calls = 0;
  };

  struct Event {
    std::vector<double> costs;                 // by row; those past its end are zero
    std::map<uint32_t, double> stated_totals;  // by function
    double total = 0;
  };

  uint32_t number(const Symbol& symbol);
  uint32_t row_at(const Place& place, uint32_t callee);
  std::vector<FunctionId> intern_functions(Stacks& stacks, const std::string& input_name);

  Numbering<StringId, StringId, StringId> function_numbers_;
  std::vector<Known> functions_;
  Numbering<uint32_t, StringId, int32_t, uint32_t> row_numbers_;
  std::vector<Row> rows_;
  std::array<Event, kMostMeasures> events_;
};

}  // namespace truestack::callgrind
