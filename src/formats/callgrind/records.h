#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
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
  void state_total(const Symbol& function, double total);
  void add_self(const Place& place, double cost);

  // `names_file` is false if the callee's file is only the default one.
  void add_call(const Place& place, const Symbol& callee, bool names_file, int32_t callee_line,
                uint64_t count, double cost);

  // Sets every cost so far to zero.
  void forget_costs();

  // Whether a function is called that is defined nowhere.
  bool lacks_callees() const;

  size_t size() const { return std::max(functions_.size(), costs_.size()); }
  double total() const { return total_; }

  CallGraph build(Stacks& stacks, bool calls_are_counted, const std::string& input_name);

 private:
  static constexpr uint32_t kSelf = UINT32_MAX;

  struct Known {
    Symbol symbol;
    int32_t line = kUnknown;
    std::optional<double> total;
    bool is_defined = false;
    bool has_stated_file = false;
  };

  struct Cost {
    uint32_t function;
    StringId file;
    int32_t line;
    uint32_t callee;  // or kSelf
    uint64_t calls = 0;
    double cost = 0;
  };

  uint32_t number(const Symbol& symbol);
  Cost& cost_at(const Place& place, uint32_t callee);
  std::vector<FunctionId> intern_functions(Stacks& stacks, const std::string& input_name);

  Numbering<StringId, StringId, StringId> function_numbers_;
  std::vector<Known> functions_;
  Numbering<uint32_t, StringId, int32_t, uint32_t> cost_numbers_;
  std::vector<Cost> costs_;
  double total_ = 0;
};

}  // namespace truestack::callgrind
