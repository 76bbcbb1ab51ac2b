#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/stacks.h"

namespace truestack::collapsed {

struct Row {
  std::string_view stack;
  double weight = 0;
  std::optional<bool> idle;  // in Austin's `time,idle,memory`
};

// How many numbers end each row. Differential flame graphs have two: before and after.
enum class Counts : uint8_t { One, Two };

// Its weight is the last count.
std::optional<Row> parse_row(std::string_view line, Counts counts = Counts::One);

// The process and thread that a row starts with.
struct Owner {
  int64_t pid = 0;
  std::string_view command;
  uint64_t tid = 0;
  std::string_view thread_name;
  uint32_t interpreter = 0;
  bool is_austin = false;
};

// Removes them from `stack`.
Owner take_owner(std::string_view& stack);

struct Label {
  std::string_view name;
  std::string_view file;
  int32_t line = kUnknown;
  std::optional<FrameKind> kind;  // where the spelling tells
};

Label parse_label(std::string_view text);

}  // namespace truestack::collapsed
