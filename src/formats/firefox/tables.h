#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "formats/io/json_output.h"
#include "model/numbering.h"
#include "model/stacks.h"

namespace truestack::firefox {

// Distinct values, in the order of their arrival.
template <typename Id>
struct Rows {
  uint32_t number(Id id) {
    const uint32_t row = numbers.number(id);
    if (row == ids.size()) ids.push_back(id);
    return row;
  }

  Numbering<Id> numbers;
  std::vector<Id> ids;
};

// One thread's stacks, frames and functions. A frame's category is its FrameKind.
class Tables {
 public:
  Tables(const Stacks& stacks, Rows<StringId>& strings) : stacks_(stacks), strings_(strings) {}

  // `stack` is not empty.
  uint32_t row_of(StackId stack);

  // As members of the thread's object.
  void write(JsonOutput& json);

 private:
  void write_stacks(JsonOutput& json);
  void write_frames(JsonOutput& json);
  void write_functions(JsonOutput& json);
  void write_resources(JsonOutput& json);

  const Stacks& stacks_;
  Rows<StringId>& strings_;
  std::unordered_map<StackId, uint32_t> stack_rows_;
  std::vector<StackId> stack_ids_;
  Rows<FrameId> frames_;
  Rows<FunctionId> functions_;
  Rows<StringId> resources_;
};

// A table with these columns and no rows.
void write_empty_table(JsonOutput& json, std::string_view name,
                       std::initializer_list<std::string_view> columns);

}  // namespace truestack::firefox
