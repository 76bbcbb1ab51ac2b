#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "model/table.h"

namespace truestack {

enum class StringId : uint32_t { None };
enum class FunctionId : uint32_t { None };
enum class FrameId : uint32_t { None };
enum class StackId : uint32_t { None };

// For a line, column, instruction or opcode.
constexpr int32_t kUnknown = -1;

// Saved files hold these numbers: only ever append.
enum class FrameKind : uint8_t { Python, Native, Kernel, Jit, Marker };

std::string_view name_of(FrameKind kind);

constexpr std::string_view kGcMarker = "[gc]";                // innermost: the collector is running
constexpr std::string_view kUnsureMarker = "[unsure]";        // innermost: inner frames are missing
constexpr std::string_view kTruncatedMarker = "[truncated]";  // outermost: outer frames are missing
constexpr std::string_view kTaskMarker = "[task]";  // between a task and the one that awaits it

// CPU time that no stack explains. Each is a whole stack, or the root of native frames.
constexpr std::string_view kNoPythonFrameMarker = "[no Python frame]";  // as at start-up and exit
constexpr std::string_view kNativeThreadsMarker = "[native threads]";   // that run no Python
constexpr std::string_view kMissedMarker = "[missed]";

struct Function {
  FrameKind kind = FrameKind::Python;
  StringId name{};
  StringId file{};          // for native code, its library
  int32_t line = kUnknown;  // where it is defined

  bool operator==(const Function&) const = default;
};

// A place in a function.
struct Frame {
  FunctionId function{};
  int32_t line = kUnknown;
  int32_t end_line = kUnknown;
  int32_t column = kUnknown;  // in UTF-8 bytes, from 0
  int32_t end_column = kUnknown;
  int32_t instruction = kUnknown;  // in bytes, as `f_lasti`
  int32_t opcode = kUnknown;       // in the numbering of the process's Python version
  StringId source_file{};          // only where it differs from the function's file
  uint64_t address = 0;            // of native code, relative to its library where that is known

  bool operator==(const Frame&) const = default;
};

// A stack is its innermost frame on top of a shorter stack, whose id is always the smaller.
struct Stack {
  StackId caller{};
  FrameId frame{};

  bool operator==(const Stack&) const = default;
};

// Every distinct name, function, frame and stack of a profile.
class Stacks {
 public:
  // Malformed UTF-8 is repaired, so every stored string is valid.
  StringId intern(std::string_view text);
  FunctionId intern(const Function& function) { return functions_.intern(function); }
  FrameId intern(const Frame& frame) { return frames_.intern(frame); }
  StackId push(StackId caller, FrameId frame) { return stacks_.intern({caller, frame}); }
  FrameId marker(std::string_view name);

  const std::string& operator[](StringId id) const { return strings_[id]; }
  const Function& operator[](FunctionId id) const { return functions_[id]; }
  const Frame& operator[](FrameId id) const { return frames_[id]; }
  const Stack& operator[](StackId id) const { return stacks_[id]; }

  FunctionId innermost_function(StackId id) const { return frames_[stacks_[id].frame].function; }

  // The file that a frame's line is in.
  StringId file_of(const Frame& frame) const {
    return frame.source_file == StringId::None ? functions_[frame.function].file
                                               : frame.source_file;
  }

  bool is_marker(FrameId id, std::string_view name) const;

  // Replaces the content of `frames`, outermost first.
  void unfold(StackId id, std::vector<FrameId>& frames) const;

  // Each counts the empty row 0.
  size_t string_count() const { return strings_.size(); }
  size_t function_count() const { return functions_.size(); }
  size_t frame_count() const { return frames_.size(); }
  size_t stack_count() const { return stacks_.size(); }

 private:
  struct Hash {
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
    size_t operator()(const Function& f) const {
      return hash_values(f.kind, f.name, f.file, f.line);
    }
    size_t operator()(const Frame& f) const {
      return hash_values(f.function, f.line, f.end_line, f.column, f.end_column, f.instruction,
                         f.opcode, f.source_file, f.address);
    }
    size_t operator()(const Stack& stack) const { return hash_values(stack.caller, stack.frame); }
  };

  InternTable<StringId, std::string, Hash> strings_;
  InternTable<FunctionId, Function, Hash> functions_;
  InternTable<FrameId, Frame, Hash> frames_;
  InternTable<StackId, Stack, Hash> stacks_;
};

}  // namespace truestack
