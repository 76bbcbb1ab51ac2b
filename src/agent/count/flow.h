#pragma once

// The control flow of one code object, for counting its instructions from few events.
//
// A way from one instruction to the next is quiet if taking it raises no event. The invariant: from
// any position there is at most one quiet path to any other, and none back. So two events in a row
// tell exactly what ran between them.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cpython/layout/layout.h"
#include "cpython/layout/line_table.h"

namespace truestack::counter {

enum class Role : uint8_t {
  Unknown,
  Plain,
  Prefix,        // EXTENDED_ARG
  Resume,        // has no INSTRUCTION event
  EndFor,        // nor has this
  Call,          // always raises its event, before anything else can happen
  UnpackedCall,  // may fail before its event
  Branch,
  NotTaken,
  ForIter,
  Send,
  JumpForward,
  JumpBackward,
  QuietJumpBackward,
  Exit,  // returns, yields or raises
};

// What the opcodes of one version of CPython do.
struct Dialect {
  Dialect(PythonVersion version, const Layout& layout);

  std::array<Role, 256> roles{};
  std::array<uint8_t, 256> cache_units{};
  bool splits_branches = false;  // each way of a branch has its own event
  uint32_t skipped_at_loop_end;  // instructions that an exhausted FOR_ITER jumps over
};

constexpr uint32_t kNoInstruction = 0x7FFFFFFF;

// How far a frame has been counted.
enum class Position : uint32_t { Lost = 2 * kNoInstruction };

constexpr Position before(uint32_t instruction) { return Position{2 * instruction}; }
constexpr Position within(uint32_t instruction) { return Position{2 * instruction + 1}; }

struct Instruction {
  std::array<uint32_t, 2> next{kNoInstruction, kNoInstruction};  // a branch's jump is the second
  uint32_t unit = 0;
  int32_t line = kUnknown;
  Role role = Role::Plain;
  uint8_t weight = 1;
  uint8_t argument = 0;
  std::array<bool, 2> is_quiet{};
};

class Flow {
 public:
  Flow(const Dialect& dialect, std::string_view bytecode, uint32_t first_traceable,
       const std::vector<Location>& locations);

  // For code that is counted by instruction: each unit stands alone.
  Flow(uint32_t units, const std::vector<Location>& locations);

  // If so, paths would not be exact, and there are none.
  bool needs_instruction_events() const { return needs_instruction_events_; }

  size_t size() const { return instructions_.size(); }
  const Instruction& operator[](uint32_t index) const { return instructions_[index]; }

  const std::vector<uint32_t>& instruction_of_unit() const { return index_of_unit_; }

  // The instruction that holds a unit, which may be one of its caches; or kNoInstruction.
  uint32_t at_unit(uint32_t unit) const {
    return unit < index_of_unit_.size() ? index_of_unit_[unit] : kNoInstruction;
  }

  // The instructions that start on the quiet path from `from` to the start of `last`, with it.
  std::optional<std::vector<uint32_t>> path(Position from, uint32_t last) const;

  // Makes one way of a branch or jump quiet, if the invariant allows. Where both ways of a branch
  // have one event, it is both or neither.
  bool silence(uint32_t index, size_t way);

 private:
  void link(const Dialect& dialect, uint32_t index, uint32_t argument);
  bool has_quiet_cycle() const;
  bool silence_one(uint32_t index, size_t way);
  std::array<Position, 2> quiet_steps(Position from) const;
  std::vector<bool> reach(std::vector<Position> pending) const;

  std::vector<Instruction> instructions_;
  std::vector<uint32_t> index_of_unit_;
  bool splits_branches_ = false;
  bool needs_instruction_events_ = false;
};

}  // namespace truestack::counter
