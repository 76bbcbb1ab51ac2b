#pragma once

// The CPython that we are loaded into. One binary serves every version: functions are found by
// name, and structs are read by their Layout.

#include <sys/types.h>

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cpython/layout/layout.h"

namespace truestack::counter {

struct Object;
struct Interpreter;
struct ThreadState;
struct RawFrame;  // PyFrameObject before 3.11, then _PyInterpreterFrame

constexpr long kCoroutineFlag = 0x80;
constexpr long kAsyncGeneratorFlag = 0x200;

// PyMethodDef, which stands for a C function.
struct MethodDefinition {
  const char* name;
  Object* (*function)(Object* self, Object* arguments);
  int flags;
  const char* documentation;
};

template <typename T>
T field(const void* base, int32_t offset) {
  return *reinterpret_cast<const T*>(static_cast<const char*>(base) + offset);
}

// Null if this CPython has none of that name.
void* find_symbol(const char* name);

// Throws Error.
void* require_symbol(const char* name);

template <typename Function>
Function* require(const char* name) {
  return reinterpret_cast<Function*>(require_symbol(name));
}

struct Release {
  void operator()(Object* object) const;
};
using Reference = std::unique_ptr<Object, Release>;

// Takes a new reference. If there is none, clears Python's exception and throws Error.
Reference checked(Object* result, std::string_view what);
Reference attribute(const Object* object, const char* name);
long integer_attribute(const Object* object, const char* name);

// Of a str, without running Python code. Surrogates become U+FFFD.
std::string text_of(const Object* string);

class Python {
 public:
  // Needs the GIL. Throws Error for a version that can't be counted.
  Python();

  const PythonVersion version;
  const Layout layout;
  ThreadState* (*const current_thread)();

  bool has_monitoring() const { return position_of_ != nullptr; }

  const RawFrame* current_frame(const ThreadState* thread) const {
    if (layout.thread_cframe == kAbsent) return field<const RawFrame*>(thread, layout.thread_frame);
    return field<const RawFrame*>(field<void*>(thread, layout.thread_cframe), layout.cframe_frame);
  }
  const RawFrame* previous(const RawFrame* frame) const {
    return field<const RawFrame*>(frame, layout.frame_previous);
  }
  const Object* code_of(const RawFrame* frame) const {
    const char* tagged = field<const char*>(frame, layout.frame_code);
    return reinterpret_cast<const Object*>(
        tagged - (reinterpret_cast<uintptr_t>(tagged) & layout.reference_tags));
  }

  // The unit of bytecode that it is running. Beyond any code if it has not begun.
  uint32_t unit_of(const RawFrame* frame) const {
    if (layout.heap_frames) return field<uint32_t>(frame, layout.frame_position);
    if (layout.frame_bytecode_copy != kAbsent)
      return static_cast<uint32_t>(position_of_(frame) / 2);
    const char* start = reinterpret_cast<const char*>(code_of(frame)) + layout.code_instructions;
    return static_cast<uint32_t>((field<const char*>(frame, layout.frame_position) - start) / 2);
  }

  // `frame` or its nearest caller that Python code could see: no shim, and not still being set up.
  const RawFrame* visible(const RawFrame* frame) const {
    while (frame != nullptr && !is_visible(frame)) frame = previous(frame);
    return frame;
  }

  // Tells code objects apart that have had the same address.
  uint32_t serial_of(const Object* code) const {
    if (layout.code_version == kAbsent) return stamp(code);
    return field<uint32_t>(code, layout.code_version);
  }

  const Object* type_of(const Object* object) const {
    return field<const Object*>(object, layout.object_type);
  }

  // Null unless it is a C function or method.
  const MethodDefinition* definition_of(const Object* callable) const {
    const Object* type = type_of(callable);
    if (type == descriptor_type_)
      return field<MethodDefinition*>(callable, descriptor_definition());
    if (type != function_type_ && type != method_type_) return nullptr;
    return field<MethodDefinition*>(callable, layout.builtin_definition);
  }

  // What such a callable works on.
  const Object* receiver_of(const Object* callable, const Object* first_argument) const {
    return type_of(callable) == descriptor_type_ ? first_argument
                                                 : field<Object*>(callable, layout.builtin_self);
  }

  // Of such a callable: "len", "math.sqrt", "list.append".
  std::string builtin_name(const Object* callable) const;

  // "Point.__init__", if this thread is in that generated method. Otherwise empty.
  std::string name_in_class(const Object* code, const std::string& method) const;

  std::string_view bytes_of(const Object* bytes) const;
  // Whether it is a generator's or coroutine's, with any of these in co_flags.
  bool has_flags(const RawFrame* frame, long flags) const;
  std::vector<ThreadState*> threads() const;

  // The id that the next interpreter will get, and whether there is more than one now.
  int64_t next_interpreter_id() const {
    return field<int64_t>(runtime_, layout.runtime_interpreters + 2 * kPointer);
  }
  bool has_subinterpreter() const {
    return field<void*>(runtime_, layout.runtime_interpreters) !=
           field<void*>(runtime_, layout.runtime_interpreters + kPointer);  // the newest, the main
  }

  // Runs `action` while no other thread runs Python code or is in the middle of an event.
  void exclusively(const std::function<void()>& action) const;

 private:
  int32_t owner_of(const RawFrame* frame) const {
    return field<uint8_t>(frame, layout.frame_owner);
  }
  bool is_visible(const RawFrame* frame) const {
    if (layout.heap_frames) return true;
    const int32_t owner = owner_of(frame);
    if (layout.first_shim_owner != kAbsent && owner >= layout.first_shim_owner) return false;
    return owner == layout.owned_by_generator ||
           static_cast<int32_t>(unit_of(frame)) >=
               field<int32_t>(code_of(frame), layout.code_first_traceable);
  }
  int32_t descriptor_definition() const { return layout.descriptor_name + 2 * kPointer; }
  uint32_t stamp(const Object* code) const;

  static constexpr int32_t kPointer = sizeof(void*);

  int (*position_of_)(const RawFrame*);
  const Object* function_type_;
  const Object* method_type_;
  const Object* descriptor_type_;
  const void* runtime_ = require_symbol("_PyRuntime");
  ssize_t stamp_slot_ = -1;
};

}  // namespace truestack::counter
