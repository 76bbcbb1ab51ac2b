#include "present/page/code_tables.h"

#include <set>

#include "analysis/code/markers.h"
#include "analysis/code/opcode_names.h"
#include "analysis/code/own_code.h"
#include "analysis/selection/sieve.h"
#include "analysis/totals/stack_tree.h"
#include "base/text_fields.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

// What gives a frame its colour.
std::string_view category_of(const Function& function, const Origin& origin) {
  if (function.kind != FrameKind::Python) return name_of(function.kind);
  if (origin.kind == Origin::Kind::Installed) return "package";
  return origin.kind == Origin::Kind::StandardLibrary ? "stdlib" : "own";
}

std::string short_path(const Stacks& stacks, StringId file, FrameKind kind) {
  const Origin origin = origin_of(stacks, {.kind = kind, .file = file});
  if (origin.kind == Origin::Kind::Native) return std::string(base_name(origin.path));
  return origin.is_library() ? origin.path : spell_path(origin.path);
}

// kUnknown becomes 0.
uint64_t from_one(int32_t number) { return number < 0 ? 0 : static_cast<uint64_t>(number) + 1; }

// A line calls few others. So each node's frame is told by its rank, from 1, among those that have
// followed its parent's frame so far; 0 is a new one, which is then listed.
class FrameChoices {
 public:
  void add(uint32_t parent, uint32_t frame) {
    const uint32_t pair = pairs_.number(parent, frame);
    const bool is_new = pair == ranks_.size();
    if (is_new) {
      if (parent >= counts_.size()) counts_.resize(parent + 1);
      ranks_.push_back(++counts_[parent]);
      new_frames.push_back(frame);
    }
    choices.push_back(is_new ? 0 : ranks_[pair]);
  }

  std::vector<uint64_t> choices{0};  // the root has none
  std::vector<uint64_t> new_frames;

 private:
  Numbering<uint32_t, uint32_t> pairs_;
  std::vector<uint32_t> ranks_;   // by pair
  std::vector<uint32_t> counts_;  // by parent
};

}  // namespace

CodeTables::CodeTables(Profile& profile) : profile_(profile) {
  number(FrameId::None);
  number(profile.stacks.marker(kHiddenMarker));
}

uint32_t CodeTables::number(StringId file, FrameKind kind) {
  const uint32_t index = file_numbers_.number(file);
  if (index == files_.size()) files_.emplace_back(file, kind);
  return index;
}

uint32_t CodeTables::number(FunctionId id) {
  const uint32_t index = function_numbers_.number(id);
  if (index == functions_.size()) functions_.push_back(id);
  return index;
}

uint32_t CodeTables::number(FrameId id) {
  if (index_of(id) >= known_frames_.size()) known_frames_.resize(profile_.stacks.frame_count());
  uint32_t& index = known_frames_[index_of(id)];
  if (index != 0) return index;
  Frame frame = profile_.stacks[id];
  frame.address = 0;
  index = frame_numbers_.number(profile_.stacks.intern(frame));
  if (index == frames_.size()) frames_.push_back(frame);
  number(frame.function);
  return index;
}

std::vector<StackId> CodeTables::write_tree(const StackWeights& weights, Payload& payload) {
  const Stacks& stacks = profile_.stacks;
  const StackTree tree(stacks, weights);
  std::vector<StackId> order{StackId::None};
  std::vector<uint64_t> climbs{0};  // from the node before, up to this one's parent
  FrameChoices frames;
  std::vector<uint64_t> has_weight{1};
  StackId previous = StackId::None;
  tree.walk([](StackId) { return 0U; },
            [&](StackId stack, uint32_t, bool) {
              uint64_t climb = 0;
              for (; previous != stacks[stack].caller; previous = stacks[previous].caller) ++climb;
              previous = stack;
              climbs.push_back(climb);
              frames.add(number(stacks[stacks[stack].caller].frame), number(stacks[stack].frame));
              has_weight.push_back(tree.self(stack) != 0 ? 1 : 0);
              if (tree.self(stack) != 0) order.push_back(stack);
            });
  payload.add_integers("nodeClimb", climbs);
  payload.add_integers("nodeChoice", frames.choices);
  payload.add_integers("newFrames", frames.new_frames);
  payload.add_integers("nodeIsStack", has_weight);
  return order;
}

void CodeTables::write_functions(JsonWriter& json) {
  const Stacks& stacks = profile_.stacks;
  Numbering<FrameKind, StringId, StringId> home_numbers;
  std::vector<Function> homes;  // one function for all that come from the same place
  json.key("functions").begin_array();
  for (const FunctionId id : functions_) {
    const Function& function = stacks[id];
    const StringId marker = function.kind == FrameKind::Marker ? function.name : StringId::None;
    const uint32_t home = home_numbers.number(function.kind, function.file, marker);
    if (home == homes.size()) homes.push_back(function);
    json.begin_array().value(stacks[function.name]).value(home);
    json.value(std::max(function.line, 0)).end_array();
  }
  json.end_array().key("homes").begin_array();
  const OwnCode own(profile_);
  for (const Function& function : homes) {
    const Origin origin = own.origin(function);
    json.begin_object().field("file", number(function.file, function.kind));
    json.field("category", category_of(function, origin)).field("isLibrary", origin.is_library());
    json.field("meaning", meaning_of_marker(stacks, function));
    json.field("package", origin.package).field("library", origin.library).end_object();
  }
  json.end_array();
}

void CodeTables::write_frames(Payload& payload) {
  const Stacks& stacks = profile_.stacks;
  const auto add = [&](std::string_view name, auto value_of) {
    payload.add_integers(name, frames_, value_of);
  };
  add("frameFunction", [&](const Frame& frame) { return number(frame.function); });
  add("frameFile", [&](const Frame& frame) {
    return number(stacks.file_of(frame), stacks[frame.function].kind);
  });
  add("frameLine", [](const Frame& frame) { return std::max(frame.line, 0); });
  add("frameInstruction", [](const Frame& frame) { return from_one(frame.instruction); });
  add("frameOpcode", [](const Frame& frame) { return from_one(frame.opcode); });
  add("frameColumn", [](const Frame& frame) { return from_one(frame.column); });
  add("frameEndColumn", [](const Frame& frame) {
    return frame.end_line > frame.line ? 0 : from_one(frame.end_column);
  });

  std::set<int32_t> opcodes;
  for (const Frame& frame : frames_) opcodes.insert(frame.opcode);
  const OpcodeNames names(profile_);
  JsonWriter& json = payload.json().key("opcodeNames").begin_object();
  for (const int32_t opcode : opcodes) json.field(std::to_string(opcode), names[opcode]);
  json.end_object();
}

void CodeTables::write(Payload& payload) {
  write_frames(payload);
  JsonWriter& json = payload.json();
  write_functions(json);
  json.key("files").begin_array();
  for (const auto& [file, kind] : files_) {
    json.begin_object().field("path", profile_.stacks[file]);
    json.field("short", short_path(profile_.stacks, file, kind)).end_object();
  }
  json.end_array();
}

}  // namespace truestack
