#pragma once

#include <string>
#include <utility>
#include <vector>

#include "cpython/layout/line_table.h"
#include "model/event_loops.h"
#include "model/stacks.h"

namespace truestack {

// Of a code object that has been seen to run.
struct Sighting {
  std::string file;
  uint64_t function = 0;  // stands for its file, name and first line
  uint64_t shape = 0;     // stands for the lines and columns of its instructions
};

// What we keep of a code object. Positions are in units of two bytes.
class Code {
 public:
  struct Unit {
    uint8_t opcode = 0;          // the base opcode of the instruction that covers it; 0 if hidden
    uint8_t from_its_start = 0;  // not 0 in an inline cache
  };

  static constexpr int32_t kNowhere = -2;  // in place of a unit that is not known

  Code(const Layout& layout, std::string name, std::string file, int32_t first_line,
       std::string_view line_table, std::string_view bytecode);

  size_t unit_count() const { return units_.size(); }
  uint8_t opcode_at(int32_t unit) const {
    return unit < 0 ? 0 : units_[static_cast<size_t>(unit)].opcode;
  }
  size_t memory_bytes() const;

  const std::string& name() const { return name_; }
  const std::string& file() const { return file_; }
  uint64_t function_key() const { return function_key_; }  // as in a Sighting

  LoopPart loop_part() const { return loop_part_; }

  bool has_heap_frames() const { return has_heap_frames_; }

  // Whether it may be a generated method whose class is yet to be found. An empty name is a
  // failure.
  bool wants_name() const { return name_attempts_left_ > 0; }
  void offer_name(std::string name);

  // The file may be given another name until a frame has been interned.
  bool is_interned() const { return function_ != FunctionId::None; }
  void rename_file(std::string file) { file_ = std::move(file); }

  // `unit` is -1 before the first instruction.
  int32_t line_at(int32_t unit) const;

  // A Code serves one Stacks and one `with_instruction`. Each time that the Stacks starts anew,
  // `edition` must differ.
  FrameId intern_frame(Stacks& stacks, int32_t unit, bool with_instruction, uint32_t edition = 0) {
    const FrameId known = frames_[static_cast<size_t>(unit - kNowhere)];
    if (known != FrameId::None && edition == edition_) return known;
    return intern_new_frame(stacks, unit, with_instruction, edition);
  }

  // Adds itself the first time.
  void report_sighting(std::vector<Sighting>& sightings) {
    if (!std::exchange(was_sighted_, true)) sightings.push_back(sighting());
  }

 private:
  Sighting sighting() const;
  FrameId intern_new_frame(Stacks& stacks, int32_t unit, bool with_instruction, uint32_t edition);

  std::string name_;
  std::string file_;
  int32_t first_line_;
  uint64_t function_key_;
  std::vector<Location> locations_;
  std::vector<Unit> units_;
  LoopPart loop_part_;
  bool has_heap_frames_;
  int name_attempts_left_ = 0;
  bool was_sighted_ = false;
  uint32_t edition_ = 0;  // of the ids below
  FunctionId function_{};
  std::vector<FrameId> frames_;  // by unit, from kNowhere
};

}  // namespace truestack
