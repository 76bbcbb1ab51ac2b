#pragma once

// Where greenlet keeps what we read. It publishes no offsets, and they change between its releases
// and with Python's. So they are found from a live greenlet, by links that lead back to it.
//
// A greenlet object points to its *body*, a C++ object of the class UserGreenlet or, for the one
// that a thread begins in, MainGreenlet.

#include <optional>
#include <string>

#include "cpython/objects/modules.h"

namespace truestack {

// Offsets in a body.
struct GreenletFields {
  int32_t object = kAbsent;
  int32_t handler = kAbsent;      // the thread state's exc_info; null while it runs
  int32_t stack_start = kAbsent;  // null before it starts and after it ends
  int32_t stack_copy = kAbsent;   // where its C stack is kept, from the start
  int32_t stack_copied = kAbsent;
  int32_t top_frame = kAbsent;
  int32_t second_frame = kAbsent;  // where the top one's link is cut while it is suspended
  int32_t main = kAbsent;          // only in a UserGreenlet
  int32_t thread = kAbsent;        // only in a MainGreenlet; null once that has ended
  size_t size = 0;                 // holds all but the last
};

class GreenletLayout {
 public:
  GreenletLayout(const Layout& layout, Memory& memory, Objects& objects)
      : layout_(layout), memory_(memory), objects_(objects) {}

  // False until greenlet has been imported, and if it can't be read.
  bool find_library(Modules& modules, const Interpreter& interpreter);

  // The first word of each body.
  Address user_class() const { return user_class_; }
  Address main_class() const { return main_class_; }

  int32_t body_offset() const { return layout_.object_body + 2 * int32_t{kPointerSize}; }
  Address body_of(Address object) const { return memory_.pointer(object + body_offset()); }

  // Null until it has been given a UserGreenlet that has started.
  const GreenletFields* learn_from(Address body);

  // For a greenlet that stands still, and yet makes no sense.
  void give_up() { is_unknown_ = true; }

  // Completes "greenlets are missing, because ".
  std::optional<std::string> obstacle() const;

 private:
  void find_classes(Address type);
  std::optional<GreenletFields> fit(View body, int32_t object) const;

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  std::string version_;
  Address user_class_{};
  Address main_class_{};
  std::optional<GreenletFields> fields_;
  bool is_unknown_ = false;
};

}  // namespace truestack
