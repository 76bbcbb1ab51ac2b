#pragma once

#include <map>
#include <string>
#include <tuple>

#include "cpython/objects/objects.h"
#include "cpython/threads/thread_list.h"

namespace truestack {

// Finds modules in sys.modules. A search reads every module's name, so its answer stands until
// their number changes.
class Modules {
 public:
  Modules(const Layout& layout, Memory& memory, Objects& objects)
      : layout_(layout), memory_(memory), objects_(objects) {}

  // Null if it is not imported. It may still be running its body.
  Address find(const Interpreter& interpreter, std::string_view name);

  Address attribute(const Interpreter& interpreter, std::string_view module,
                    std::string_view name) {
    const Address found = find(interpreter, module);
    return found == Address::Null ? found : objects_.instance_attribute(found, name);
  }

 private:
  struct Answer {
    uint64_t modules = 0;
    Address module{};
  };

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  std::map<std::tuple<Address, uint32_t, std::string>, Answer> answers_;
};

}  // namespace truestack
