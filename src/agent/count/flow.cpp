#include "agent/count/flow.h"

#include <algorithm>
#include <string>

#include "analysis/code/opcode_tables.h"

namespace truestack::counter {
namespace {

constexpr std::array<std::pair<std::string_view, Role>, 17> kRoles{{
    {"-", Role::Unknown},
    {"EXTENDED_ARG", Role::Prefix},
    {"RESUME", Role::Resume},
    {"END_FOR", Role::EndFor},
    {"CALL", Role::Call},
    {"CALL_KW", Role::Call},
    {"CALL_FUNCTION_EX", Role::UnpackedCall},
    {"NOT_TAKEN", Role::NotTaken},
    {"FOR_ITER", Role::ForIter},
    {"SEND", Role::Send},
    {"JUMP_FORWARD", Role::JumpForward},
    {"JUMP_BACKWARD", Role::JumpBackward},
    {"JUMP_BACKWARD_NO_INTERRUPT", Role::QuietJumpBackward},
    {"RETURN_VALUE", Role::Exit},
    {"RETURN_CONST", Role::Exit},
    {"YIELD_VALUE", Role::Exit},
    {"RAISE_VARARGS", Role::Exit},
}};

Role role_of(std::string_view name) {
  if (name.starts_with("POP_JUMP_IF_")) return Role::Branch;
  if (name == "RERAISE") return Role::Exit;
  const auto* found = std::ranges::find(kRoles, name, &std::pair<std::string_view, Role>::first);
  return found == kRoles.end() ? Role::Plain : found->second;
}

uint32_t number_of(Position position) { return static_cast<uint32_t>(position); }
uint32_t instruction_of(Position position) { return number_of(position) / 2; }
bool is_before(Position position) { return number_of(position) % 2 == 0; }

}  // namespace

Dialect::Dialect(PythonVersion version, const Layout& layout)
    : cache_units(layout.cache_units), skipped_at_loop_end(version.minor() == 13 ? 2 : 1) {
  for (auto [table_version, names] : kOpcodeTables) {
    if (table_version != "3." + std::to_string(version.minor())) continue;
    for (size_t opcode = 0; opcode < roles.size() && !names.empty(); ++opcode) {
      const std::string_view name = names.substr(0, names.find(' '));
      roles.at(opcode) = role_of(name);
      names.remove_prefix(name.size() + 1);
    }
  }
  splits_branches = std::ranges::count(roles, Role::NotTaken) != 0;
}

Flow::Flow(uint32_t units, const std::vector<Location>& locations)
    : needs_instruction_events_(true) {
  for (uint32_t unit = 0; unit < units; ++unit) {
    index_of_unit_.push_back(unit);
    instructions_.push_back({.unit = unit, .line = location_at(locations, unit).line});
  }
}

Flow::Flow(const Dialect& dialect, std::string_view bytecode, uint32_t first_traceable,
           const std::vector<Location>& locations)
    : splits_branches_(dialect.splits_branches) {
  for (uint32_t unit = 0; unit < bytecode.size() / 2;) {
    const auto opcode = static_cast<uint8_t>(bytecode[2 * size_t{unit}]);
    const Role role = dialect.roles.at(opcode);
    const bool has_event = unit >= first_traceable && role != Role::Resume && role != Role::EndFor;
    instructions_.push_back({.unit = unit,
                             .line = location_at(locations, unit).line,
                             .role = role,
                             .weight = static_cast<uint8_t>(has_event),
                             .argument = static_cast<uint8_t>(bytecode[2 * size_t{unit} + 1])});
    unit += 1U + dialect.cache_units.at(opcode);
    index_of_unit_.resize(unit, static_cast<uint32_t>(size() - 1));
  }
  uint32_t argument = 0;
  for (uint32_t index = 0; index < size(); ++index) {
    argument = argument << 8U | instructions_[index].argument;
    link(dialect, index, argument);
    if (instructions_[index].role != Role::Prefix) argument = 0;
  }
  needs_instruction_events_ = needs_instruction_events_ || has_quiet_cycle();
}

void Flow::link(const Dialect& dialect, uint32_t index, uint32_t argument) {
  Instruction& instruction = instructions_[index];
  const uint32_t following = index + 1 < size() ? index + 1 : kNoInstruction;
  const auto has_role = [&](uint32_t at, Role role) {
    return at < size() && instructions_[at].role == role;
  };
  const auto expect = [&](bool as_compiled) {
    needs_instruction_events_ = needs_instruction_events_ || !as_compiled;
  };
  const auto target = [&](uint32_t distance) {
    const auto end = following == kNoInstruction ? static_cast<uint32_t>(index_of_unit_.size())
                                                 : instructions_[following].unit;
    const uint32_t found = at_unit(end + distance);
    expect(found != kNoInstruction && instructions_[found].unit == end + distance);
    return found;
  };
  switch (instruction.role) {
    case Role::Exit:
      break;
    case Role::Branch:
      instruction.next = {following, target(argument)};
      expect(!splits_branches_ || has_role(following, Role::NotTaken));
      break;
    case Role::ForIter: {
      const uint32_t end = target(argument);
      const uint32_t exit = end + dialect.skipped_at_loop_end;
      instruction.next = {following, exit < size() ? exit : kNoInstruction};
      expect(has_role(end, Role::EndFor));
      break;
    }
    case Role::Send:
      instruction.next = {following, target(argument)};
      instruction.is_quiet = {true, true};
      expect(has_role(following, Role::Exit));
      break;
    case Role::JumpForward:
      instruction.next[0] = target(argument);
      break;
    case Role::JumpBackward:
    case Role::QuietJumpBackward:
      instruction.next[0] = target(-argument);
      instruction.is_quiet[0] = instruction.role == Role::QuietJumpBackward;
      break;
    default:
      instruction.next[0] = following;
      instruction.is_quiet[0] = true;
      expect(instruction.role != Role::Unknown);
  }
}

// Before anything is silenced only SEND has two quiet ways, and its first ends at once.
bool Flow::has_quiet_cycle() const {
  std::vector<uint32_t> first_reached_from(2 * size(), kNoInstruction);
  for (uint32_t start = 0; start < size(); ++start) {
    for (Position at = within(start); at != Position::Lost;) {
      uint32_t& mark = first_reached_from[number_of(at)];
      if (mark == start) return true;
      if (mark != kNoInstruction) break;
      mark = start;
      const auto steps = quiet_steps(at);
      at = steps[1] != Position::Lost ? steps[1] : steps[0];
    }
  }
  return false;
}

std::array<Position, 2> Flow::quiet_steps(Position from) const {
  const uint32_t index = instruction_of(from);
  const Instruction& instruction = instructions_[index];
  if (is_before(from))
    return {instruction.role == Role::Call ? Position::Lost : within(index), Position::Lost};
  return {instruction.is_quiet[0] ? before(instruction.next[0]) : Position::Lost,
          instruction.is_quiet[1] ? before(instruction.next[1]) : Position::Lost};
}

std::optional<std::vector<uint32_t>> Flow::path(Position from, uint32_t last) const {
  if (needs_instruction_events_) return std::nullopt;
  std::vector<uint32_t> started;
  std::vector<std::pair<Position, size_t>> pending{{from, 0}};
  while (!pending.empty()) {
    const auto [at, length] = pending.back();
    pending.pop_back();
    if (instruction_of(at) >= size()) continue;
    started.resize(length);
    if (is_before(at)) started.push_back(instruction_of(at));
    if (at == before(last)) return started;
    for (const Position step : quiet_steps(at)) pending.emplace_back(step, started.size());
  }
  return std::nullopt;
}

std::vector<bool> Flow::reach(std::vector<Position> pending) const {
  std::vector<bool> reached(2 * size());
  while (!pending.empty()) {
    const Position at = pending.back();
    pending.pop_back();
    if (at == Position::Lost || reached[number_of(at)]) continue;
    reached[number_of(at)] = true;
    for (const Position step : quiet_steps(at)) pending.push_back(step);
  }
  return reached;
}

bool Flow::silence_one(uint32_t index, size_t way) {
  Instruction& instruction = instructions_[index];
  if (instruction.is_quiet.at(way)) return true;

  std::vector<std::pair<Position, Position>> sources;  // of each position
  for (uint32_t number = 0; number < 2 * size(); ++number) {
    for (const Position step : quiet_steps(Position{number})) {
      if (step != Position::Lost) sources.emplace_back(step, Position{number});
    }
  }
  std::ranges::sort(sources);
  std::vector<Position> ancestors{within(index)};
  for (size_t i = 0; i < ancestors.size(); ++i) {
    for (const auto& source :
         std::ranges::equal_range(sources, ancestors[i], {}, &std::pair<Position, Position>::first))
      ancestors.push_back(source.second);
  }

  // What would come within reach of the ancestors must not be so already.
  const std::vector<bool> already = reach(std::move(ancestors));
  const std::vector<bool> added = reach({before(instruction.next.at(way))});
  for (size_t number = 0; number < added.size(); ++number) {
    if (added[number] && already[number]) return false;
  }
  instruction.is_quiet.at(way) = true;
  return true;
}

bool Flow::silence(uint32_t index, size_t way) {
  if (needs_instruction_events_) return true;
  Instruction& instruction = instructions_[index];
  if (splits_branches_ || instruction.next[1] == kNoInstruction) return silence_one(index, way);
  if (silence_one(index, 0) && silence_one(index, 1)) return true;
  instruction.is_quiet = {};
  return false;
}

}  // namespace truestack::counter
