#include "formats/firefox/tables.h"

#include <optional>

namespace truestack::firefox {
namespace {

template <typename Id, typename ValueOf>
void write_column(JsonOutput& json, std::string_view name, const std::vector<Id>& ids,
                  ValueOf value_of) {
  json->key(name).begin_array();
  for (const Id id : ids) json->value(value_of(id));
  json->end_array();
}

void write_constant(JsonOutput& json, std::string_view name, size_t rows,
                    std::optional<int> value) {
  json->key(name).begin_array();
  for (size_t i = 0; i < rows; ++i) json->value(value);
  json->end_array();
}

std::optional<int32_t> known(int32_t value) {
  return value == kUnknown ? std::nullopt : std::optional(value);
}

}  // namespace

uint32_t Tables::row_of(StackId stack) {
  // A caller's row must come before its callee's.
  std::vector<StackId> missing;
  for (StackId id = stack; id != StackId::None && !stack_rows_.contains(id);
       id = stacks_[id].caller) {
    missing.push_back(id);
  }
  for (; !missing.empty(); missing.pop_back()) {
    stack_rows_[missing.back()] = static_cast<uint32_t>(stack_ids_.size());
    stack_ids_.push_back(missing.back());
  }
  return stack_rows_[stack];
}

// In this order, because each table numbers the rows of the next.
void Tables::write(JsonOutput& json) {
  write_stacks(json);
  write_frames(json);
  write_functions(json);
  write_resources(json);
}

void Tables::write_stacks(JsonOutput& json) {
  json->key("stackTable").begin_object().field("length", stack_ids_.size());
  write_column(json, "frame", stack_ids_,
               [&](StackId id) { return frames_.number(stacks_[id].frame); });
  write_column(json, "prefix", stack_ids_, [&](StackId id) {
    const StackId caller = stacks_[id].caller;
    return caller == StackId::None ? std::nullopt : std::optional(stack_rows_[caller]);
  });
  json->end_object();
}

void Tables::write_frames(JsonOutput& json) {
  const std::vector<FrameId>& ids = frames_.ids;
  json->key("frameTable").begin_object().field("length", ids.size());
  write_column(json, "func", ids,
               [&](FrameId id) { return functions_.number(stacks_[id].function); });
  write_column(json, "category", ids,
               [&](FrameId id) { return index_of(stacks_[stacks_[id].function].kind); });
  write_column(json, "line", ids, [&](FrameId id) { return known(stacks_[id].line); });
  write_column(json, "column", ids, [&](FrameId id) {
    return stacks_[id].column < 0 ? std::nullopt : std::optional(int64_t{stacks_[id].column} + 1);
  });
  write_constant(json, "subcategory", ids.size(), 0);
  write_constant(json, "address", ids.size(), -1);
  write_constant(json, "inlineDepth", ids.size(), 0);
  write_constant(json, "nativeSymbol", ids.size(), std::nullopt);
  write_constant(json, "innerWindowID", ids.size(), std::nullopt);
  json->end_object();
}

void Tables::write_functions(JsonOutput& json) {
  const std::vector<FunctionId>& ids = functions_.ids;
  json->key("funcTable").begin_object().field("length", ids.size());
  write_column(json, "name", ids, [&](FunctionId id) { return strings_.number(stacks_[id].name); });
  // The viewer's "JavaScript" filter then shows the Python frames.
  write_column(json, "isJS", ids, [&](FunctionId id) {
    return stacks_[id].kind == FrameKind::Python || stacks_[id].kind == FrameKind::Jit;
  });
  write_column(json, "relevantForJS", ids,
               [&](FunctionId id) { return stacks_[id].kind == FrameKind::Marker; });
  write_column(json, "resource", ids, [&](FunctionId id) -> int64_t {
    return stacks_[id].file == StringId::None ? -1 : int64_t{resources_.number(stacks_[id].file)};
  });
  write_column(json, "fileName", ids, [&](FunctionId id) {
    const StringId file = stacks_[id].file;
    return file == StringId::None ? std::nullopt : std::optional(strings_.number(file));
  });
  write_column(json, "lineNumber", ids, [&](FunctionId id) { return known(stacks_[id].line); });
  write_constant(json, "columnNumber", ids.size(), std::nullopt);
  json->end_object();
}

void Tables::write_resources(JsonOutput& json) {
  const std::vector<StringId>& ids = resources_.ids;
  json->key("resourceTable").begin_object().field("length", ids.size());
  write_column(json, "name", ids, [&](StringId id) { return strings_.number(id); });
  write_constant(json, "type", ids.size(), 0);  // "unknown": neither a library nor a web host
  write_constant(json, "lib", ids.size(), std::nullopt);
  write_constant(json, "host", ids.size(), std::nullopt);
  json->end_object();
}

void write_empty_table(JsonOutput& json, std::string_view name,
                       std::initializer_list<std::string_view> columns) {
  json->key(name).begin_object().field("length", 0);
  for (const std::string_view column : columns) json->key(column).begin_array().end_array();
  json->end_object();
}

}  // namespace truestack::firefox
