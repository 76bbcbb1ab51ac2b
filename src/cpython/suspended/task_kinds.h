#pragma once

#include <unordered_map>

#include "cpython/objects/objects.h"

namespace truestack {

// What matters about an object on the way from a task to what it awaits, or to what awaits it.
enum class ObjectKind : uint8_t {
  Other,
  Coroutine,  // or an asynchronous generator
  Generator,
  Wrapper,  // passes an await on to the object in its first field
  Task,
  Future,
  PythonTask,  // asyncio's fallback classes, which nest_asyncio and others switch to
  PythonFuture,
  TaskGroup,
  TrioTask,
  AwaitedGreenlet,  // SQLAlchemy's, which runs a part of a task
  Builtin,
  Method,
  Function,
  Partial,
};

// Offsets in a Trio task.
struct TrioFields {
  int64_t coroutine = 0;
  int64_t runner = 0;
  int64_t next_step = 0;  // None unless it is ready
  int64_t nursery = 0;
  int64_t name = 0;
  size_t size = 0;
};

// Nothing unless `type` is such a task's.
std::optional<TrioFields> trio_fields(Objects& objects, Address type);

// Tells kinds by the names of a type and its bases, and remembers them.
class ObjectKinds {
 public:
  ObjectKinds(const Layout& layout, Memory& memory, Objects& objects)
      : layout_(layout), memory_(memory), objects_(objects) {}

  ObjectKind of_type(Address type);
  ObjectKind of(Address object) {
    return object == Address::Null ? ObjectKind::Other : of_type(objects_.type_of(object));
  }

  // Once a Trio task has been seen.
  const TrioFields& trio() const { return trio_; }

 private:
  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  std::unordered_map<Address, ObjectKind> by_type_;
  TrioFields trio_;
};

}  // namespace truestack
